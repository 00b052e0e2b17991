"""Sets one case up inside the worker, and takes it down again."""

from collections.abc import Callable, Generator
from contextlib import ExitStack
from dataclasses import replace

from dmabench._native import Board
from dmabench.backends.base import Backend
from dmabench.backends.peer_access import peer_access
from dmabench.diagnostics.tracing import Tracer
from dmabench.errors import Skip
from dmabench.paths import make_path
from dmabench.paths.base import Path, Task
from dmabench.paths.engine import Engine
from dmabench.results import Verdict
from dmabench.runner.requests import Answer, Case, Phase, enter, result_of
from dmabench.runner.trial import Trial
from dmabench.verify.audit import tally_bytes
from dmabench.verify.buffers import require_room
from dmabench.verify.memory import Workspace
from dmabench.verify.oracle import Oracle


class CaseRunner:
    """Keeps the last pattern's buffers for its next path. An exception ends its use."""

    def __init__(
        self,
        backend: Backend,
        board: Board,
        tracer: Tracer | None = None,
        backend_of: Callable[[int], Backend] | None = None,
    ) -> None:
        """`backend_of` gives that of another device, for a copy between two."""
        self.backend, self._board, self._tracer = backend, board, tracer
        self._backend_of = backend_of or backend.sibling
        self._buffers_owner = ExitStack()
        self._held: tuple[Oracle, Workspace] | None = None

    def steps(self, case: Case) -> Generator[None, None, Answer]:
        """Pauses before it issues the path's work, and again before it waits for that."""
        keeps_buffers = case.round is None and case.link is None
        if self._held and (self._held[0].pattern != case.pattern or not keeps_buffers):
            self.release()
        oracle = self._held[0] if self._held else Oracle(case.pattern)
        owner = ExitStack()
        try:
            answer = yield from self._prepared(case, oracle, owner).steps()
        except Skip as skip:
            skipped = result_of(case, oracle, Verdict.SKIPPED, str(skip))
            answer = Answer(replace(skipped, notes=tuple(getattr(skip, "__notes__", ()))))
        # Not on the way out of an exception: a poisoned device would hide it behind another.
        enter(self._board, Phase.CHECKING)
        self.backend.synchronize()
        owner.close()
        if answer.result.verdict is not Verdict.PASS or not keeps_buffers:
            self.release()
        if case.timed and not self.backend.is_on_host("device"):
            return replace(answer, free_device_bytes=self.backend.free_bytes(False))
        return answer

    def release(self) -> None:
        self._held = None
        self._buffers_owner.close()
        self.backend.synchronize()

    def _prepared(self, case: Case, oracle: Oracle, owner: ExitStack) -> Trial:
        backend, board, source_backend = self.backend, self._board, None
        if case.link:
            source_backend = self._backend_of(case.link.src_device)
            backend.adopt_thread()
            if case.link.peer_access:
                owner.enter_context(peer_access(backend, source_backend))
        try:
            if not self._held:
                require_room(backend, case.pattern, tally_bytes(oracle))
                self._held = (
                    oracle,
                    Workspace(backend, oracle, self._buffers_owner, case.seed, source_backend),
                )
            workspace = self._held[1]
            dst, src = workspace.first_buffers()
            task = Task(case.pattern, backend, dst, src, board, owner, case.fault, case.max_calls)
            if case.engine_loader:
                path: Path = Engine(task, case.engine_loader())
            else:
                path = make_path(case.path, task)
            return Trial(case, task, oracle, workspace, path, self._tracer)
        except MemoryError as error:
            raise Skip(f"its memory could not be allocated: {error}") from None
