"""Chooses the patterns of `bench --sweep`: coarse sizes first, then those that narrow them."""

from collections.abc import Sequence
from pathlib import Path

from dmabench.analysis.sweep import narrowing_sizes, sweeps_in
from dmabench.errors import InputError
from dmabench.patterns.model import Pattern
from dmabench.patterns.selection import select
from dmabench.plan.rechunking import DEFAULT_SWEEP, coarse_sweep, in_chunks_of, sweep_name
from dmabench.results import Result

PATHS = ("naive", "pitched", "batch", "fused")
_MOST_NARROWING_SIZES = 40  # for one pattern; noisy times could ask for hundreds


class Sweeps:
    """The sweeps of one command. Without files or sets, `only` picks sizes, and none is added."""

    def __init__(self, files: Sequence[Path], only: Sequence[str], sets: Sequence[str]) -> None:
        if files or sets:
            self._swept = select(files, only, list, sets)
            self.coarse = [pattern for one in self._swept for pattern in coarse_sweep(one)]
        else:
            self._swept = [] if only else [DEFAULT_SWEEP]
            self.coarse = select((), only, lambda: coarse_sweep(DEFAULT_SWEEP))
        self._added: dict[str, set[int]] = {sweep_name(one): set() for one in self._swept}
        if len(self._added) < len(self._swept):
            raise InputError("--sweep: two long names of patterns differ only near their ends")

    def narrowing(self, results: Sequence[Result]) -> list[Pattern]:
        """The patterns to time next, given the results so far. In the end there are none."""
        sweeps, patterns = sweeps_in(results), []
        for pattern in self._swept:
            added = self._added[sweep_name(pattern)]
            for size in narrowing_sizes(sweeps.get(sweep_name(pattern), {}), pattern.itemsize):
                if size not in added and len(added) < _MOST_NARROWING_SIZES:
                    added.add(size)
                    patterns.append(in_chunks_of(pattern, size))
        return patterns
