"""The searches for a smaller pattern, a twin and a shorter sequence, with no worker."""

from dataclasses import replace

from support import BUILT_IN, pattern

from dmabench.patterns.layout import Layout
from dmabench.patterns.model import payload_bytes
from dmabench.patterns.nearby import difference, nearby
from dmabench.patterns.sequences import shrink_sequence
from dmabench.patterns.shrink import shrink


def is_uneven(one):
    return any(b[0] % a[0] for own in Layout(one).sides for a, b in own.steps())


def test_a_property_spares_most_failing_tries_which_cost_a_process_each():
    tried = []

    def fails(one):
        tried.append(one)
        return True

    *_, smallest = shrink(BUILT_IN["pack-pitched-37b"], fails, is_uneven)
    assert smallest.shape == (2, 2) and smallest.itemsize == 1
    assert len(tried) <= 4 and all(map(is_uneven, tried))
    twin = next(one for one in nearby(smallest) if not is_uneven(one))
    assert "strides" in difference(smallest, twin) and ";" not in difference(smallest, twin)


def test_a_threshold_is_reached_exactly():
    start = pattern(shape=[1_000_003])
    *_, smallest = shrink(start, lambda one: payload_bytes(one) > 70_000, lambda _: True)
    assert smallest.shape == (70_001,)
    twin = next(one for one in nearby(smallest) if payload_bytes(one) <= 70_000)
    assert difference(smallest, twin) == "shape = [70000], not [70001]"


def test_a_sequence_shrinks_to_what_a_cache_confuses():
    def fails(patterns):
        *earlier, last = patterns
        return any(
            one.shape == last.shape and one.src.strides != last.src.strides for one in earlier
        )

    others = [pattern(name=f"other-{length}", shape=[length]) for length in range(1, 40)]
    last = pattern(name="last", shape=[6, 20], src={"strides": [64, 1]})
    culprit = pattern(name="culprit", shape=[6, 20], src={"strides": [32, 1]}, dst={"offset": 9})
    *_, (earlier, later) = shrink_sequence((*others[:17], culprit, *others[17:], last), fails)
    assert (earlier.name, later.shape) == ("culprit", (2,))
    assert replace(earlier, name="last", src=later.src) == later
