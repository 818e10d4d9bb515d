#!/bin/bash
# Stages with one rank for each GPU and CSD of a node. Ranks see all of the node's GPUs, and each
# takes the nearest. Arguments after the script's name go to prong run.
#SBATCH --job-name=prong-devices
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Edit the resource requests above and the settings below. Prong fills in {local_rank}.
job="imagenet-train.yaml"
out="/scratch/$USER/run1"
csd_partition="/mnt/csd{local_rank}"       # as the host sees it; empty if there are no CSDs
csd_partition_on_drive="/data"             # as the drive sees it
csd_launch="ssh csd{local_rank} prong-csd" # starts the agent on the drive
launcher=srun                              # or mpirun

# shellcheck source=slurm/prong-slurm.sh
source prong-slurm.sh # it is installed beside prong, which must be on PATH
devices=(--set accelerator=gpu)
if [[ -n $csd_partition ]]; then
    devices+=(--set "csd.partition=$csd_partition" --set "csd.launch=$csd_launch"
        --set "csd.partition_on_drive=$csd_partition_on_drive")
fi
prong_step run "$job" --set "output.path=$out" "${devices[@]}" "$@"
