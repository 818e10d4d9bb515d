#!/bin/bash
# Prong on a CPU partition feeds a trainer on a GPU partition. They are the two components of a
# heterogeneous job, so they start together. Arguments after the script's name go to the training
# set's run.
#SBATCH --job-name=prong-feed
#SBATCH --partition=cpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH hetjob
#SBATCH --partition=gpu
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=12:00:00
#SBATCH --requeue
set -euo pipefail

# Edit the partitions and resource requests above and the settings below.
train_job="imagenet-train.yaml"
val_job="imagenet-eval.yaml"
out="/scratch/$USER/run1"
trainer=(python train_ddp.py "$out/train" "$out/val" "$out/checkpoint.pt")
window=64GiB  # the maximum that is staged ahead of the trainer
launcher=srun # or mpirun

# shellcheck source=slurm/prong-slurm.sh
source prong-slurm.sh # it is installed beside prong, which must be on PATH
prong_step run "$val_job" --set "output.path=$out/val"
prong_start_trainer "${trainer[@]}"
prong_feed run "$train_job" --set "output.path=$out/train" --set "output.window=$window" "$@"
