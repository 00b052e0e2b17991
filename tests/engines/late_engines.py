"""Engines that write after they have returned, and right ones that keep threads."""

import ctypes
import queue
import threading
import time
from functools import cache

from dmabench.backends import default_backend, open_device

DELAY_SECONDS = 0.15  # so that even a busy machine checks before the write


def move(job):
    job.dst_view()[...] = job.src_view()


def scribble(job):
    job.dst[5] ^= 0xFF


def scribble_on_the_source(job):
    job.src[5] ^= 0xFF


def scribble_on_the_list(job):
    job.src_indices[0] = -1


def in_a_new_thread(work):
    threading.Timer(DELAY_SECONDS, work).start()


@cache
def pool(polls):
    """A queue whose thread either blocks when it is idle, or never does."""
    works = queue.SimpleQueue()

    def serve():
        while True:
            if polls and works.empty():
                time.sleep(0.001)
            else:
                works.get()()

    threading.Thread(target=serve, daemon=True).start()
    return works


def in_a_pool(work):
    pool(False).put(lambda: (time.sleep(DELAY_SECONDS), work()))


def twice_in_a_pool(work):
    in_a_pool(work)
    in_a_pool(work)


def late(job):
    """Its parameters say what it does in time, what it does later, and where."""
    names = globals()
    if "first" in job.params:
        names[job.params["first"]](job)
    if "then" in job.params:
        names[job.params["how"]](lambda: names[job.params["then"]](job))


def right_in_a_pool(job):
    done = threading.Event()
    pool("polls" in job.params).put(lambda: (move(job), done.set()))
    done.wait()


def wrong_beside_a_timer(job):
    in_a_new_thread(lambda: None)
    ctypes.memset(job.dst_ptr + job.pattern.dst.offset, 0, 1)


@cache
def own_stream(backend):
    is_emulated = backend == "hip" and default_backend() != "hip"
    return open_device("host_hip.backend:Wave64" if is_emulated else backend).new_stream()


def on_another_stream(job):
    own, arguments = own_stream(job.backend), (job.dst_ptr, job.src_ptr, job.pattern.shape[0])
    if "first" in job.params:
        own.device.borrow_stream(job.stream).copy(*arguments)
    own.copy(*arguments)


def spoiling_the_next_run(job):
    own, size = own_stream(job.backend), job.pattern.shape[0]
    own.synchronize()
    own.device.borrow_stream(job.stream).copy(job.dst_ptr, job.src_ptr, size)
    own.zero(job.src_ptr, size)
