"""The tuning that this process plans with."""

import os
import re
from dataclasses import replace
from functools import cache

from dmabench.errors import InputError
from dmabench.plan.tuning import H200, Tuning

MAX_HOST_BLOCKS = "DMABENCH_MAX_HOST_BLOCKS"
TILE_SEARCH = "DMABENCH_TILE_SEARCH"


@cache
def current_tuning() -> Tuning:
    """The H200's, as the user's environment variables changed it when it was first needed."""
    max_blocks, tile_search = os.environ.get(MAX_HOST_BLOCKS), os.environ.get(TILE_SEARCH)
    tuning = H200
    if max_blocks:
        if not re.fullmatch("[1-9][0-9]{0,8}", max_blocks):
            raise InputError(f"{MAX_HOST_BLOCKS}={max_blocks}: must be a number of blocks, from 1")
        tuning = replace(tuning, max_link_blocks=int(max_blocks))
    if tile_search not in (None, "", "0", "1"):
        raise InputError(f"{TILE_SEARCH}={tile_search}: must be 0 or 1")
    return without_search(tuning) if tile_search == "0" else tuning


@cache
def without_search(tuning: Tuning) -> Tuning:
    """The same tuning, but for planning that takes only microseconds."""
    return replace(tuning, searches_tiles=False) if tuning.searches_tiles else tuning
