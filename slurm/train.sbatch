#!/bin/bash
# Trains, while Prong feeds the trainer from the spare cores of the same nodes. Each task is one GPU,
# one trainer and one rank of Prong. Arguments after the script's name go to the training set's run.
#SBATCH --job-name=prong-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Edit the resource requests above and the settings below.
train_job="imagenet-train.yaml"
val_job="imagenet-eval.yaml"
out="/scratch/$USER/run1"
trainer=(python train_ddp.py "$out/train" "$out/val" "$out/checkpoint.pt")
window=64GiB   # the maximum that is staged ahead of the trainer
trainer_cpus=3 # for each task; Prong's workers take the other CPUs
launcher=srun  # or mpirun

# shellcheck source=slurm/prong-slurm.sh
source prong-slurm.sh # it is installed beside prong, which must be on PATH
threads=$((SLURM_CPUS_PER_TASK > trainer_cpus ? SLURM_CPUS_PER_TASK - trainer_cpus : 1))
prong_step run "$val_job" --set "output.path=$out/val"
prong_start_trainer "${trainer[@]}"
prong_feed run "$train_job" --set "output.path=$out/train" --set "output.window=$window" \
    --set "threads=$threads" --set accelerator=none "$@"
