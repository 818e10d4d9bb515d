#!/bin/bash
# Packs a dataset. Arguments after the script's name go to prong pack.
#SBATCH --job-name=prong-pack
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=16
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# Edit the resource requests above and the settings below.
dataset="/data/imagenet/train"
pack="/scratch/$USER/imagenet-train.pack"
launcher=srun # or mpirun

# shellcheck source=slurm/prong-slurm.sh
source prong-slurm.sh # it is installed beside prong, which must be on PATH
prong_step pack "$dataset" "$pack" "$@"
