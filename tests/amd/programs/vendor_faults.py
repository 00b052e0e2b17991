"""Shows three faults of HIP 6.3 without dmabench. It runs on a real AMD GPU as it stands."""

import numpy as np
from plain_hip import ANY_DIRECTION, Module, checked, download, hip, new_stream, pinned, upload

_WAIT_FOR_FLAG = 'extern "C" __global__ void wait(volatile u8* flag) { while (!*flag) {} }'


def rows_set_by_a_2d_memset():
    """How many of 8 rows are set, in device memory and in pinned memory."""
    rows, pitch, width = 8, 64, 16
    zeros, stream = np.zeros((rows, pitch), np.uint8), new_stream()
    on_device, on_host = upload(zeros), pinned(zeros)
    for address in (on_device, on_host.ctypes.data):
        checked(hip.hipMemset2DAsync, address, pitch, 1, width, rows, stream)
    both = {"device": download(on_device, zeros.shape), "pinned": on_host}
    return {memory: int(array[:, :width].all(axis=1).sum()) for memory, array in both.items()}


def pool_block_freed_on_a_held_stream():
    """Whether a block is handed out again while it has still to be read, and what is then read.

    The block holds ones, and whoever gets a block next writes twos.
    """
    size_bytes, owner, reader = 4096, new_stream(), new_stream()
    flag, copy = pinned(np.zeros(1, np.uint8)), upload(np.zeros(size_bytes, np.uint8))
    module = Module(_WAIT_FOR_FLAG)
    block = int(checked(hip.hipMallocAsync, size_bytes, owner))
    checked(hip.hipMemsetAsync, block, 1, size_bytes, owner)
    checked(hip.hipStreamSynchronize, owner)

    module.launch("wait", flag.ctypes.data, stream=reader)
    checked(hip.hipMemcpyAsync, copy, block, size_bytes, ANY_DIRECTION, reader)
    checked(hip.hipFreeAsync, block, reader)
    following = int(checked(hip.hipMallocAsync, size_bytes, owner))
    checked(hip.hipMemsetAsync, following, 2, size_bytes, owner)
    checked(hip.hipStreamSynchronize, owner)
    flag[0] = 1
    return {
        "same block": following == block,
        "read": np.unique(download(copy, size_bytes)).tolist(),
    }


def queued_memsets_with_a_wrong_value(count=160, rows=256):
    """The numbers of the memsets that wrote another's value, each with the values that it wrote.

    Memset k writes k. For the fault to show, they must fill the ring of kernel arguments more than
    once, and each must outlast the host's issuing of a quarter of that ring. These sizes do so for
    an interpreter with HSA_KERNARG_POOL_SIZE=16384; a real GPU needs far more rows.
    """
    pitch, stream = 512, new_stream()
    planes = upload(np.zeros((count, rows, pitch), np.uint8))
    for k in range(count):
        plane = planes + k * rows * pitch
        checked(hip.hipMemset2DAsync, plane, pitch, k, pitch - 1, rows, stream)
    written = download(planes, (count, rows, pitch))[..., :-1]
    return {k: np.unique(one).tolist() for k, one in enumerate(written) if (one != k).any()}


if __name__ == "__main__":
    for program in (
        rows_set_by_a_2d_memset,
        pool_block_freed_on_a_held_stream,
        queued_memsets_with_a_wrong_value,
    ):
        print(f"{program.__name__}: {program()}")
