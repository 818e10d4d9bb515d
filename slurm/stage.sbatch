#!/bin/bash
# Stages a job's batches ahead of training. Arguments after the script's name go to prong run.
#SBATCH --job-name=prong-stage
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Edit the resource requests above and the settings below.
job="imagenet-train.yaml"
out="/scratch/$USER/run1"
launcher=srun # or mpirun

# shellcheck source=slurm/prong-slurm.sh
source prong-slurm.sh # it is installed beside prong, which must be on PATH
prong_step run "$job" --set "output.path=$out" "$@"
