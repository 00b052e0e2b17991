"""Fails the ranks that did not run what others of their device model, or a baseline, passed."""

from collections import Counter
from collections.abc import Sequence

from dmabench.analysis.case_names import listed
from dmabench.analysis.members import CaseId, Digest, Outcome, Outcomes, State

_Name = tuple[str, str, int]


def mark_incomplete(alike: Sequence[Digest]) -> None:
    """`alike` are of one model, and have failed in no other way."""
    jobs: dict[int | None, list[Digest]] = {}
    for one in alike:
        jobs.setdefault(one.fuzz_seed, []).append(one)  # another seed makes other cases
    for ranks in jobs.values():
        _mark_among(ranks)


def _mark_among(ranks: Sequence[Digest]) -> None:
    kinds = Counter((one.outcomes, one.is_soak) for one in ranks)
    if len(kinds) == 1:
        return
    seen: set[Outcome] = set()
    passes: Counter[tuple[CaseId, bool]] = Counter()  # of a pass, and of a timed one
    for (outcomes, is_soak), count in kinds.items():
        seen.update(outcomes.cases)
        if not is_soak:  # which picks its cases at random
            for outcome in (one for one in outcomes.cases if one.passed):
                passes[outcome.case, False] += count
                if outcome.timed:
                    passes[outcome.case, True] += count
    # Of one case's outcomes, the one that says most about its direction is kept.
    fullest_last = sorted(seen, key=lambda one: (one.timed, one.direction or "", one.case))
    passed = {one.case: one for one in fullest_last if one.passed}
    by_name = {case.name: outcome for case, outcome in passed.items()}
    # One rank that was given more to do does not make all the others incomplete.
    fewest = 1 if len(ranks) == 2 else 2
    required = [key for key, count in passes.items() if count >= fewest]
    reasons = {
        (outcomes, is_soak): _shortfall(outcomes, passed, by_name, () if is_soak else required)
        for outcomes, is_soak in kinds
    }
    for one in ranks:
        if reason := reasons[one.outcomes, one.is_soak]:
            one.mark(State.FAILED, reason)


def shortfall_against(own: Outcomes, baseline: Outcomes, only_skips: bool) -> str:
    """What a rank left out of all that an earlier run passed; empty if nothing."""
    passed = {one.case: one for one in baseline.cases if one.passed}
    required = [(case, False) for case in passed]
    required += [(case, True) for case, outcome in passed.items() if outcome.timed]
    by_name = {case.name: outcome for case, outcome in passed.items()}
    return _shortfall(own, passed, by_name, () if only_skips else required, "the baseline")


def _shortfall(
    own: Outcomes,
    passed: dict[CaseId, Outcome],
    by_name: dict[_Name, Outcome],
    required: Sequence[tuple[CaseId, bool]],
    who: str = "others",
) -> str:
    skips = {one.case.name: one for one in own.cases if one.skip_reason}
    if not skips and not required:
        return ""
    done = {one.case: one for one in own.cases if one.passed}
    skipped = [name for name in skips if name in by_name and by_name[name].case not in done]
    absent = [case for case, timed in required if not timed and case not in done]
    absent = [case for case in absent if case.name not in skips]
    untimed = [case for case, timed in required if timed and case in done and not done[case].timed]

    parts = []
    if skipped:
        names = listed([(by_name[name], "") for name in skipped])
        parts.append(f"it skipped {names}, which {who} passed: {skips[skipped[0]].skip_reason}")
    if absent:
        names = listed([(passed[case], "") for case in absent])
        parts.append(f"it did not run {names}, which {who} passed")
    if untimed:
        names = listed([(passed[case], "") for case in untimed])
        parts.append(f"it did not time {names}, which {who} did")
    return "; ".join(parts)
