"""The tuning that this process plans with."""

import os
import re
from dataclasses import replace

from dmabench.errors import InputError
from dmabench.plan.tuning import H200, Tuning

MAX_HOST_BLOCKS = "DMABENCH_MAX_HOST_BLOCKS"


def current_tuning() -> Tuning:
    """The H200's, with any cap that the user has put on the blocks of a transfer over the link."""
    if not (text := os.environ.get(MAX_HOST_BLOCKS)):
        return H200
    if not re.fullmatch("[1-9][0-9]{0,8}", text):
        raise InputError(f"{MAX_HOST_BLOCKS}={text}: must be a number of blocks, from 1")
    return replace(H200, max_link_blocks=int(text))
