"""Programs that try the emulated driver, some by doing what no runtime would."""

import contextlib
import ctypes
import os
import struct
import time

import numpy as np
from plain_hip import ANY_DIRECTION, Module, checked, download, hip, new_stream, pinned, upload

PAGE_BYTES = 4096
_process = ctypes.CDLL(None)
_ACCESS = """
extern "C" __global__ void store(volatile u8* at) { *at = 1; }
extern "C" __global__ void load(volatile u8* at) { *at; }
"""


def known_mnemonics():
    _process.emulator_mnemonics.restype = ctypes.c_char_p
    return _process.emulator_mnemonics().decode().split()


def device_names():
    count = checked(hip.hipGetDeviceCount)
    every = [checked(hip.hipGetDeviceProperties, number) for number in range(count)]
    return [os.fsdecode(one.name).partition("\0")[0] for one in every]


def _open_driver():
    return _process.open(b"/dev/kfd", os.O_RDWR)


def _request(descriptor, number, layout, *fields):
    """Makes an ioctl of the driver's, and gives the struct's fields as it left them."""
    arguments = ctypes.create_string_buffer(struct.pack(layout, *fields))
    if _process.ioctl(descriptor, ctypes.c_ulong(ord("K") << 8 | number), arguments):
        raise OSError(f"request {number:#x} failed")
    return struct.unpack_from(layout, arguments)


def make_request(number):
    _request(_open_driver(), number, "64x")


def make_render_node_request(code):
    _open_driver()  # which starts the emulator
    descriptor = _process.open(b"/dev/dri/renderD128", os.O_RDWR)
    _process.ioctl(descriptor, ctypes.c_ulong(code), ctypes.create_string_buffer(64))


def descriptors_that_reach_the_driver():
    get_version = 0x01
    first, second, replaced = _open_driver(), _open_driver(), _open_driver()
    os.dup2(os.open(os.devnull, os.O_RDONLY), replaced)
    every = {"first": first, "second": second, "copy": os.dup(first), "replaced": replaced}
    reaching = []
    for name, descriptor in every.items():
        with contextlib.suppress(OSError):
            _request(descriptor, get_version, "2I", 0, 0)
            reaching.append(name)
    return reaching


def submit_packet(queue_type, words):
    """Makes a queue without the runtime's knowledge, and gives it one packet."""
    create_queue, first_gpu, packet_bytes = 0x02, 1001, 64
    memory = pinned(np.zeros(2 * PAGE_BYTES // 4, np.uint32))
    ring = memory.ctypes.data
    write_index, read_index = ring + PAGE_BYTES, ring + PAGE_BYTES + 8
    memory[: len(words)] = words
    fields = (ring, write_index, read_index, 0, PAGE_BYTES, first_gpu, queue_type, 100)
    _request(_open_driver(), create_queue, "4Q4I48x", *fields)
    is_sdma = queue_type == 1
    memory[PAGE_BYTES // 4] = packet_bytes if is_sdma else 1
    while not memory[PAGE_BYTES // 4 + 2]:
        time.sleep(0.01)


def _touch(kernel, address):
    """The address goes to standard error first, since the process may not survive."""
    os.write(2, f"touching {address:#x}\n".encode())
    Module(_ACCESS).launch(kernel, address)
    checked(hip.hipDeviceSynchronize)


def _mapped_page(flags):
    """A page of device memory, from the virtual memory calls, with an unmapped one after it."""
    properties, access = hip.hipMemAllocationProp(), hip.hipMemAccessDesc()
    properties.type = hip.hipMemAllocationType.hipMemAllocationTypePinned
    access.flags = getattr(hip.hipMemAccessFlags, f"hipMemAccessFlagsProt{flags}")
    for location in (properties.location, access.location):
        location.type = hip.hipMemLocationType.hipMemLocationTypeDevice
    address = int(checked(hip.hipMemAddressReserve, 2 * PAGE_BYTES, PAGE_BYTES, 0, 0))
    handle = checked(hip.hipMemCreate, PAGE_BYTES, properties, 0)
    checked(hip.hipMemMap, address, PAGE_BYTES, 0, handle, 0)
    checked(hip.hipMemSetAccess, address, PAGE_BYTES, access, 1)
    return address


def read_past_a_mapping():
    page = _mapped_page("ReadWrite")
    _touch("load", page + PAGE_BYTES - 1)
    _touch("load", page + PAGE_BYTES)


def write_a_read_only_mapping():
    page = _mapped_page("Read")
    _touch("load", page + 5)
    _touch("store", page + 5)


def write_freed_memory():
    address = upload(np.zeros(4 << 20, np.uint8))  # the runtime keeps smaller blocks mapped
    _touch("store", address + 5)
    checked(hip.hipFree, address)
    _touch("store", address + 5)


def write_pageable_memory():
    registered, pageable = np.zeros((2, 16 * PAGE_BYTES), np.uint8)
    checked(hip.hipHostRegister, registered.ctypes.data, PAGE_BYTES, 0)
    _touch("store", int(checked(hip.hipHostGetDevicePointer, registered.ctypes.data, 0)))
    assert registered[0] == 1
    _touch("store", pageable.ctypes.data)


def write_another_gpus_memory():
    address = upload(np.zeros(PAGE_BYTES, np.uint8))
    _touch("store", address)
    checked(hip.hipSetDevice, 1)
    _touch("store", address)


def streams_that_wait_for_each_other():
    """A kernel spins until one that was launched later, on another stream, sets its flag."""
    module = Module("""
    extern "C" __global__ void wait(volatile u32* flag) { while (!flag[0]) {} flag[1] = flag[0]; }
    extern "C" __global__ void set(volatile u32* flag) { flag[0] = 7; }""")
    flag, first, second = upload(np.zeros(2, np.uint32)), new_stream(), new_stream()
    module.launch("wait", flag, stream=first)
    module.launch("set", flag, stream=second)
    return download(flag, 2, np.uint32).tolist()


def copy_after_an_event():
    """What a copy engine has uploaded while its stream waits for a held one, and afterwards."""
    module = Module('extern "C" __global__ void wait(volatile u8* flag) { while (!*flag) {} }')
    flag, source = pinned(np.zeros(1, np.uint8)), pinned(np.ones(1 << 20, np.uint8))
    target, held, waiting = upload(np.zeros_like(source)), new_stream(), new_stream()
    event = checked(hip.hipEventCreate)
    module.launch("wait", flag.ctypes.data, stream=held)
    checked(hip.hipEventRecord, event, held)
    checked(hip.hipStreamWaitEvent, waiting, event, 0)
    checked(hip.hipMemcpyAsync, target, source.ctypes.data, source.nbytes, ANY_DIRECTION, waiting)
    time.sleep(0.2)
    early = ctypes.string_at(target, source.nbytes).count(1)  # the host can map all device memory
    flag[0] = 1
    return early, int(download(target, source.shape).sum())
