"""Sets one case up inside the worker, and takes it down again."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property

from dmabench._native import SharedProgress
from dmabench.backends.device import Closable, Device
from dmabench.backends.peer_access import peer_access
from dmabench.diagnostics.numa import move_near
from dmabench.diagnostics.tracing import Tracer
from dmabench.errors import Skip
from dmabench.paths import make_path
from dmabench.paths.base import Task
from dmabench.paths.engine.path import EnginePath
from dmabench.results import Link, Verdict
from dmabench.runner.checked_path import CheckedPath
from dmabench.runner.requests import Answer, Case, Phase, enter, result_of
from dmabench.runner.timed_runs import TimedRuns
from dmabench.runner.trial import Trial
from dmabench.verify.audit import tally_bytes
from dmabench.verify.buffers import require_room
from dmabench.verify.checker import Checker
from dmabench.verify.memory import Ends, Workspace
from dmabench.verify.oracle import Oracle


class CaseRunner(Closable):
    """Runs cases one after another on a stream of its own.

    It keeps the last pattern's buffers for that pattern's next path. An exception ends its use.
    """

    def __init__(
        self,
        device: Device,
        progress: SharedProgress,
        tracer: Tracer | None,
        on_device: Callable[[int], "CaseRunner"],
    ) -> None:
        """`on_device` gives its counterpart on another device, for a copy between two."""
        self._device, self._progress, self._tracer, self._on_device = (
            device,
            progress,
            tracer,
            on_device,
        )
        self._owner, self._buffers_owner = ExitStack(), ExitStack()
        self.stream = self._owner.enter_context(device.new_stream())
        self.checker = self._owner.enter_context(Checker(self.stream))
        self._workspace: Workspace | None = None

    def steps(self, case: Case) -> Generator[None, None, Answer]:
        """Runs a case, as a generator that returns its answer.

        It yields before it issues the path's work, and again before it waits for that, so that one
        thread can keep several streams busy.
        """
        keeps_buffers = not case.is_in_soak and case.link is None
        held = self._workspace
        if held and (held.oracle.pattern != case.pattern or not keeps_buffers):
            self._release_buffers()
        oracle = self._workspace.oracle if self._workspace else Oracle(case.pattern)
        owner = ExitStack()
        try:
            answer = yield from self._prepared(case, oracle, owner).steps()
        except Skip as skip:
            skipped = result_of(case, oracle, Verdict.SKIPPED, str(skip))
            answer = Answer(replace(skipped, notes=tuple(getattr(skip, "__notes__", ()))))
        # No cleanup after an exception: a sticky device error would raise again, and hide it.
        enter(self._progress, Phase.CHECKING)
        self.stream.synchronize()
        owner.close()
        if answer.result.verdict is not Verdict.PASS or not keeps_buffers:
            self._release_buffers()
        if case.timed and not self._device.is_on_host("device"):
            return replace(answer, free_device_bytes=self._device.free_bytes(False))
        return answer

    def close(self) -> None:
        with self._device.current():
            self._release_buffers()
            self._owner.close()

    def _release_buffers(self) -> None:
        self._workspace = None
        self._buffers_owner.close()
        self.stream.synchronize()

    @cached_property
    def _timed_runs(self) -> TimedRuns:
        return self._owner.enter_context(TimedRuns(self._device))

    def _prepared(self, case: Case, oracle: Oracle, owner: ExitStack) -> Trial:
        checked = self.checked_path(case, oracle, owner)
        with _skipping_if_out_of_memory():
            return Trial(case, checked, self._tracer, self._timed_runs if case.timed else None)

    def checked_path(self, case: Case, oracle: Oracle, owner: ExitStack) -> CheckedPath:
        """The case's path and buffers, ready to run. Raises Skip."""
        move_near(self._device.facts.bus_id)
        ends = self._checkers_at_the_ends(case.link, owner) if case.link else None
        with _skipping_if_out_of_memory():
            if not self._workspace:
                require_room(self._device, case.pattern, tally_bytes(oracle))
                self._workspace = Workspace(
                    self.checker, oracle, self._buffers_owner, case.seed, ends
                )
            buffers = self._workspace.first_buffers()
            task = Task(
                case.pattern,
                self.stream,
                *buffers,
                self._progress,
                owner,
                case.fault,
                case.max_calls,
                case.params,
                self._workspace.index_tables.dst,
                self._workspace.index_tables.src,
            )
            loader = case.engine_loader
            path = EnginePath(task, loader()) if loader else make_path(case.path, task)
            return CheckedPath(path, task, self._workspace, case.is_in_soak)

    def _checkers_at_the_ends(self, link: Link, owner: ExitStack) -> Ends | None:
        """For a copy between two devices. `owner` turns peer access off again."""
        if not link.is_between_devices:
            return None
        src, dst = (
            self if number == self._device.number else self._on_device(int(number))
            for number in (link.source, link.destination)
        )
        if link.needs_peer_access:
            owner.enter_context(peer_access(src.stream.device, dst.stream.device))
        return Ends(src.checker, dst.checker)


@contextmanager
def _skipping_if_out_of_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise Skip(f"its memory could not be allocated: {error}") from None
