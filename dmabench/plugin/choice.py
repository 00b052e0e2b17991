"""Chooses which changes of state to send to a worker: the test's, but not the engine's caches."""

from collections.abc import Iterable
from types import CellType

from dmabench.plugin.authors import TOP_LEVEL, uses_from
from dmabench.plugin.baseline import Baseline, ModuleOrigin, Source
from dmabench.plugin.contents import Part
from dmabench.plugin.pickling import dumps, require_picklable
from dmabench.plugin.reach import Reach, StateChange

_SETUPS = {TOP_LEVEL, "setup_module", "setup_class", "setup_method", "setup_function"}


class _Writers:
    """The names that the tests and the engine may have written."""

    def __init__(
        self, reach: Reach, baseline: Baseline, test_names: Iterable[str], entry: str
    ) -> None:
        tests = files_of(baseline, ModuleOrigin.TEST)
        reached = _python_files(one for one in reach.sources if not reach.is_library(one))
        everything = tests | reached | files_of(baseline, ModuleOrigin.PROJECT)
        roots, but = frozenset(test_names) | _SETUPS, frozenset({entry})

        engine_roots = frozenset(reach.names | {entry, "__call__"})
        when_called = uses_from(reached, engine_roots).writes
        self.engine = when_called | uses_from(reached - tests, frozenset({TOP_LEVEL})).writes

        this_test, any_test = uses_from(tests, roots, but), uses_from(tests, None)
        its_calls = uses_from(everything, (roots | this_test.mentions) - {TOP_LEVEL}, but)
        self.this_test = this_test.targets
        self.this_tests_setters = its_calls.writes - when_called
        self.any_test = any_test.targets

        mentions = frozenset(uses_from(tests, None, but).mentions)
        any_calls = uses_from(everything, (roots | mentions) - {TOP_LEVEL}, but)
        self.any_tests_calls = any_calls.targets
        self.known_to_tests = mentions | any_calls.mentions | any_test.quoted


def choose(
    reach: Reach, baseline: Baseline, test_names: Iterable[str], entry: str
) -> list[StateChange]:
    """The changes to send. One that is needed but cannot be pickled is an error.

    `entry` is the engine's own name: what it writes when a test calls it is still the engine's.
    """
    writers, read_by_engine = _Writers(reach, baseline, test_names, entry), set(reach.changes)
    reach.look_up(writers.any_test | writers.any_tests_calls)
    chosen, caches = [], []
    for key, change in reach.changes.items():
        name, in_test_file = change.names[-1], change.holder.source.origin is ModuleOrigin.TEST
        is_item = change.step[0] is not Part.ATTRIBUTE or type(change.holder.subject) is CellType
        if name in writers.this_test or (
            not in_test_file and baseline.is_from_a_test(change.value)
        ):
            is_needed = True
        elif change.in_library:
            if name not in writers.any_test:
                continue
            is_needed = False
        elif name not in writers.this_tests_setters and (
            name in writers.engine or (is_item and writers.known_to_tests.isdisjoint(change.names))
        ):
            caches.append(change)
            continue
        else:
            is_needed = key in read_by_engine
        if is_needed:
            require_picklable(
                (change.step, change.value), f"the test's change to {change}", baseline
            )
        if is_needed or _can_send([change], baseline):
            chosen.append(change)
    # A test may have changed any cache that it names. Those are sent all or none, because a flag
    # that says "loaded" is wrong without the handle that was loaded.
    known = [one for one in caches if writers.known_to_tests.intersection(one.names)]
    return chosen + known if known and _can_send(known, baseline) else chosen


def files_of(baseline: Baseline, origin: ModuleOrigin) -> frozenset[str]:
    sources = (record.source for record in list(baseline.modules.values()))
    return _python_files(one for one in sources if one.origin is origin)


def _python_files(sources: Iterable[Source]) -> frozenset[str]:
    return frozenset(one.file for one in sources if one.file and one.file.endswith(".py"))


def _can_send(changes: list[StateChange], baseline: Baseline) -> bool:
    try:
        dumps([(change.step, change.value) for change in changes], baseline)
    except Exception:  # an object's __reduce__ may raise anything
        return False
    return True
