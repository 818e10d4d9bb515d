"""Finds this process's rank among the trainers."""

import os
import sys
from typing import NamedTuple

from .errors import ProngError, check_integer

# Innermost launcher first: torchrun runs under mpirun or srun, and mpirun inside a Slurm job.
# SLURM_NTASKS is not used: a batch script has it too, yet runs only once.
LAUNCHER_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


class World(NamedTuple):
    rank: int
    size: int


def given_world(rank: int | None, world_size: int | None) -> World | None:
    if rank is None and world_size is None:
        return None
    if rank is None or world_size is None:
        raise ValueError("give both rank and world_size, or neither")
    world = World(check_integer("rank", rank, 0), check_integer("world_size", world_size, 1))
    if world.rank >= world.size:
        raise ValueError(f"rank must be less than world_size ({world.size}), not {world.rank}")
    return world


def find_world() -> World:
    # A program that has not imported PyTorch has no process group, and should not pay for it.
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return World(distributed.get_rank(), distributed.get_world_size())
    for rank_name, size_name in LAUNCHER_VARIABLES:
        rank, size = os.environ.get(rank_name), os.environ.get(size_name)
        if not rank or not size:
            continue
        if not (rank.isdecimal() and size.isdecimal() and int(rank) < int(size)):
            raise ProngError(
                f"{rank_name}={rank} and {size_name}={size} in the environment are not a rank "
                "and a world size; fix them, or give the Loader rank= and world_size="
            )
        return World(int(rank), int(size))
    return World(0, 1)
