"""This process's rank in a cluster job, from the variables that srun or mpirun sets."""

import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass

# A rank, the number of ranks, and the rank within the node. MPI's come first, because an mpirun
# inside a Slurm job inherits Slurm's.
_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),
    ("PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
)
_JOB_VARIABLES = (
    ("PMIX_NAMESPACE",),
    ("PALS_APID",),
    ("FLUX_JOB_ID",),
    ("SLURM_JOB_ID", "SLURM_STEP_ID"),
    ("PBS_JOBID",),
    ("LSB_JOBID",),
)


@dataclass(frozen=True)
class Rank:
    """One process of a cluster job: its host, its number, and the job that it belongs to."""

    host: str
    rank: int
    ranks: int | None
    local_rank: int
    job: str | None  # tells this job's files from those of an earlier one


def own_rank(variables: Mapping[str, str] = os.environ) -> Rank | None:
    """This process's rank, or None if no known job launcher started it."""
    jobs = (names for names in _JOB_VARIABLES if names[0] in variables)
    job = ".".join(filter(None, map(variables.get, next(jobs, ()))))
    for names in _VARIABLES:
        texts = (variables.get(name, "") for name in names)
        rank, ranks, local_rank = (int(text) if text.isdecimal() else None for text in texts)
        if rank is not None and local_rank is not None:
            return Rank(_host(), rank, ranks, local_rank, job or None)
    return None


def for_this_rank(name: str) -> str:
    """Fills {host} and {rank} into a file's name. With no launcher, the rank is 0."""
    rank = own_rank()
    return name.replace("{host}", _host()).replace("{rank}", str(rank.rank if rank else 0))


def _host() -> str:
    return socket.gethostname().replace("/", "_")
