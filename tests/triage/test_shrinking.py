"""The searches for a smaller pattern, a twin and a shorter sequence, with no worker."""

from dataclasses import replace

import pytest
from support import BLOCKS, BUILT_IN, FIELDS, pattern

from dmabench.patterns.layout import Layout
from dmabench.patterns.model import is_in_place, is_indexed, payload_bytes, sides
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


def source_list(one):
    return list(one.src.indices or ()) if one.src else []


@pytest.mark.parametrize(
    ("fails", "smallest_list", "twin_has"),
    [
        (lambda of: of != sorted(of), [1, 0], "src.indices = [0, 1], not [1, 0]"),
        (lambda of: max(of, default=0) >= 1 << 16, [65536], "src.indices = [65535], not [65536]"),
        (lambda of: len(of) > 32, list(range(33)), "shape = [32], not [33]"),
    ],
)
def test_a_list_shrinks_to_what_fails(fails, smallest_list, twin_has):
    src, dst = ({"indices": {"seed": seed, "below": 100_000}} for seed in (1, 2))
    start = pattern(shape=[40], src=src, dst=dst)
    *_, smallest = shrink(start, lambda one: fails(source_list(one)), lambda _: True)
    assert (source_list(smallest), smallest.dst.indices) == (smallest_list, None)
    twin = next(one for one in nearby(smallest) if not fails(source_list(one)))
    assert difference(smallest, twin) == twin_has


def test_padding_and_one_buffer_stay_only_while_they_are_the_cause():
    *_, padded = shrink(BLOCKS, lambda one: -1 in (one.dst.indices or ()), lambda _: True)
    assert [side.indices and list(side.indices) for side in sides(padded).values()] == [None, [-1]]
    *_, shared = shrink(FIELDS, is_in_place, lambda _: True)
    assert (shared.shape, shared.itemsize, shared.src.offset, shared.dst.offset) == ((), 1, 1, 0)
    *_, apart = shrink(FIELDS, lambda _: True, lambda _: True)
    assert not is_in_place(apart)


def test_an_engine_that_fails_a_strided_pattern_is_tried_on_no_other_kind():
    tried = []
    for start in (BUILT_IN["signs-pnnp"], BUILT_IN["fill-misaligned-word"]):
        tried += [*nearby(start), *shrink(start, tried.append, lambda _: True)]  # each passes
    assert len(tried) > 200 and not any(is_indexed(one) or is_in_place(one) for one in tried)
