"""An engine for contiguous copies. It has many ways to be told to leave bytes out."""

import ctypes
import os
import socket
import threading
from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

import helper
import numpy as np
from helper import SETTINGS

helper.load()
LOCK = threading.Lock()
LIBC = ctypes.CDLL(None)
LIBC.memcpy.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t
LOG = Path(os.devnull).open("w")  # noqa: SIM115
SOCKETS = socket.socketpair()
POOL = ThreadPoolExecutor(1)
TABLE = np.zeros(1 << 24, np.uint8)
PID = os.getpid()

SHORT = 0
SHORT_AT_IMPORT = int(os.environ.get("MOVER_SHORT", "0"))
TRIMS = []
MARGINS = np.zeros(2, int)
IN_CONTEXT = ContextVar("short", default=0)
IN_THREAD = threading.local()
IN_C = ctypes.c_int(0)
LAYERS = ChainMap({"short": 0})
PLANS = {}
_handle = None


class Mover:
    short = 0

    def __init__(self, own_short=0):
        self.own_short = own_short

    def run(self, job):
        run(job, self.short + self.own_short)

    __call__ = run


SHARED = Mover()
SHARED.lock = threading.Lock()


def set_short(short):
    global SHORT
    SHORT = short


def plan(size):
    return size


def run(job, short=0):
    global _handle
    assert os.getpid() == PID and not LOG.closed and SOCKETS[0].fileno() > 0 and not TABLE[0]
    short += SHORT + SHORT_AT_IMPORT + SETTINGS["short"] + sum(TRIMS) + MARGINS[0]
    short += Path("short").exists()
    size = job.pattern.shape[0]
    with LOCK:
        if _handle is None:
            _handle = ctypes.CDLL(None)
        if size not in PLANS:
            PLANS[size] = plan(size), os.getpid()
    size, planner = PLANS[size]
    assert planner == PID
    POOL.submit(helper.move, job.dst[short:size], job.src[short:size]).result()


def lazy(job):
    import lazy_helper

    size = job.pattern.shape[0]
    lazy_helper.move(job.dst[:size], job.src[:size])


def native(job):
    LIBC.memcpy(job.dst_ptr, job.src_ptr, job.pattern.shape[0])


def masked(job):
    size = job.pattern.shape[0]
    job.dst[:size] = np.ma.array(job.src[:size]).byteswap()


def by_holders(job):
    run(job, IN_CONTEXT.get() + getattr(IN_THREAD, "short", 0) + IN_C.value + LAYERS["short"])


def by_variable(job):
    run(job, int(os.environ.get("MOVER_SHORT", "0")))


def set_thread_short(short):
    IN_THREAD.short = short


def by_name(job):
    run(job, globals()["EXTRA_" + job.pattern.op.upper()])


EXTRA_COPY = 0
set_short(0)
