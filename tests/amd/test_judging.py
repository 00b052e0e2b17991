"""The runs on the emulator let nothing through but a pass, a known fault or an impossible case."""

import pytest
from on_emulator import surprises
from support import entry


@pytest.mark.parametrize(
    ("fields", "is_surprise"),
    [
        ({"verdict": "pass"}, False),
        ({"verdict": "fail", "vendor_fault": "memset-first-row"}, False),
        ({"verdict": "skipped", "reason": "a fill has no source to relay"}, False),
        ({"verdict": "fail", "vendor_fault": None}, True),
        ({"verdict": "crashed", "vendor_fault": "memset-first-row"}, True),
        ({"verdict": "skipped", "reason": "needs 4 GiB"}, True),
    ],
)
def test_what_is_a_surprise(fields, is_surprise):
    assert len(surprises([entry(**{"reason": "why"} | fields)])) == is_surprise
