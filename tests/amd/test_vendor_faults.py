"""The known faults of HIP 6.3 are AMD's: programs without dmabench show each of them.

AMD's source has the cause of each, in code that runs on the host.
"""

import pytest
from on_emulator import call

pytestmark = pytest.mark.slow


def test_a_2d_memset_of_pinned_memory_sets_only_its_first_row():
    """HostBlitManager::fillBuffer looks only at the width."""
    assert call("vendor_faults:rows_set_by_a_2d_memset") == {"device": 8, "pinned": 1}


def test_a_pool_block_goes_back_to_its_first_stream_before_its_last_has_read_it():
    """MemoryPool::FreeMemory leaves the allocating stream among those that need not wait."""
    found = call("vendor_faults:pool_block_freed_on_a_held_stream")
    assert found == {"same block": True, "read": [2]}


def test_a_queued_memset_takes_the_value_of_the_one_a_whole_ring_later():
    """VirtualGPU::allocKernArg frees a quarter of its ring before the last value there is read."""
    program, in_a_quarter = "vendor_faults:queued_memsets_with_a_wrong_value", 5
    wrong = call(program, variables={"HSA_KERNARG_POOL_SIZE": "16384"})
    assert wrong
    # Only a memset whose value and arguments lie in different quarters can lose the race.
    assert len({number % in_a_quarter for number in wrong}) == 1
    for number, values in wrong.items():
        assert set(values) - {number} == {number + 4 * in_a_quarter}
    assert call(program) == {}, "with a ring that holds them all"
