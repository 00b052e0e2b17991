from support import BUILT_IN

from dmabench._native import Board
from dmabench.backends import open_backend
from dmabench.runner import case


def test_a_long_run_of_calls_is_timed_in_part_and_scaled(monkeypatch):
    monkeypatch.setattr(case, "_PARTIAL_RUN_SECONDS", 1e-4)  # no host makes 262,144 calls in this
    runner = case.CaseRunner(open_backend("cpu"), board := Board())
    board.clear_ledger()
    result = runner.run(case.Case(BUILT_IN["halo-x-pack"], "naive", timed=True))
    runner.release()
    assert result.verdict == "pass" and result.partial and result.timing.extrapolated
    assert 0 < result.chunks_checked < result.chunks == 262_144
