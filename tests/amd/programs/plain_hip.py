"""The little that a HIP program needs, over hip-python alone: nothing here uses dmabench."""

import ctypes
import os

import numpy as np
from rocm.bindings import hip, hiprtc

ANY_DIRECTION = hip.hipMemcpyKind.hipMemcpyDefault
_TYPES = """
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef long long i64;
"""


def checked(function, *arguments):
    status, *results = function(*arguments)
    if status:
        raise RuntimeError(f"{function.__name__} answered {status.name}")
    return results[0] if len(results) == 1 else results


def new_stream():
    return checked(hip.hipStreamCreateWithFlags, hip.hipStreamNonBlocking)


def synchronize():
    checked(hip.hipDeviceSynchronize)


def upload(array):
    """The address of a copy in device memory."""
    array = np.ascontiguousarray(array)
    address = int(checked(hip.hipMalloc, array.nbytes))
    checked(hip.hipMemcpy, address, array.ctypes.data, array.nbytes, ANY_DIRECTION)
    return address


def download(address, shape, dtype=np.uint8):
    synchronize()
    array = np.empty(shape, dtype)
    checked(hip.hipMemcpy, array.ctypes.data, address, array.nbytes, ANY_DIRECTION)
    return array


def pinned(content):
    """A copy of an array in pinned memory."""
    address = int(checked(hip.hipHostMalloc, content.nbytes, 0))
    memory = (ctypes.c_char * content.nbytes).from_address(address)
    array = np.frombuffer(memory, content.dtype).reshape(content.shape)
    array[...] = content
    return array


class Module:
    """HIP source, compiled for the current device. Its kernels' arguments all have 64 bits."""

    def __init__(self, source):
        properties = checked(hip.hipGetDeviceProperties, checked(hip.hipGetDevice))
        target = os.fsdecode(properties.gcnArchName).partition("\0")[0]
        text = (_TYPES + source).encode()
        program = checked(hiprtc.hiprtcCreateProgram, text, b"test.hip", 0, [], [])
        if hiprtc.hiprtcCompileProgram(program, 1, [f"--gpu-architecture={target}".encode()])[0]:
            log = bytearray(checked(hiprtc.hiprtcGetProgramLogSize, program) + 1)
            checked(hiprtc.hiprtcGetProgramLog, program, log)
            raise RuntimeError(log.decode())
        self._binary = bytearray(checked(hiprtc.hiprtcGetCodeSize, program))
        checked(hiprtc.hiprtcGetCode, program, self._binary)
        self._module = checked(hip.hipModuleLoadData, self._binary)

    def launch(self, name, *arguments, grid=(1, 1, 1), block=(1, 1, 1), stream=None):
        function = checked(hip.hipModuleGetFunction, self._module, name.encode())
        packed = tuple(map(ctypes.c_uint64, arguments))
        checked(hip.hipModuleLaunchKernel, function, *grid, *block, 0, stream, None, packed)


def run_kernel(source, arrays, grid=(1, 1, 1), block=(1, 1, 1)):
    """Runs the source's `kernel` on copies of the arrays, and gives them as it left them."""
    addresses = [upload(array) for array in arrays]
    Module(source).launch("kernel", *addresses, grid=grid, block=block)
    return [download(at, one.shape, one.dtype) for at, one in zip(addresses, arrays, strict=True)]


def run_kernels(jobs):
    """`run_kernel` for each set of its arguments."""
    return [run_kernel(*job) for job in jobs]
