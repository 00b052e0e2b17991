"""What a soak's rounds have come to: for each case, one result of each verdict that it has had."""

from dmabench.results import Result, Verdict
from dmabench.units import counted


class Tally:
    """The rounds and bytes of a soak so far, and a result for each verdict of each case."""

    def __init__(self) -> None:
        self._results: dict[tuple[str, str, Verdict], Result] = {}
        self.rounds = self.bytes = 0

    def add_round(self, result: Result) -> None:
        self.add(result)
        if result.verdict is not Verdict.SKIPPED:
            self.rounds += 1
            share = result.chunks_checked / result.chunks if result.partial else 1
            self.bytes += int(result.bytes * share)

    def add(self, result: Result) -> None:
        self._results.setdefault((result.pattern, result.variant, result.verdict), result)

    def remove(self, result: Result) -> None:
        self._results.pop((result.pattern, result.variant, result.verdict), None)

    def results(self) -> list[Result]:
        return sorted(self._results.values(), key=lambda result: not result.failed)

    def warnings(self) -> list[str]:
        """A leak ends like this: cases that used to pass no longer find their memory."""
        unsteady = [
            result
            for (pattern, path, verdict), result in self._results.items()
            if verdict is Verdict.SKIPPED and (pattern, path, Verdict.PASS) in self._results
        ]
        if not unsteady:
            return []
        cases = counted(len(unsteady), "case")
        return [f"{cases} passed in some rounds and skipped others: {unsteady[0].reason}"]
