"""Engines for the tests, for rows of a 2-D byte copy."""

import atexit
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path


def runs(job):
    (rows, width), dst, src = job.pattern.shape, job.pattern.dst, job.pattern.src
    return [
        (dst.offset + k * dst.strides[0], src.offset + k * src.strides[0], width)
        for k in range(rows)
    ]


def issue(job, pieces, pause=0):
    total = 0
    for dst, src, size in pieces:
        total += size
        job.record(dst_offset=dst, src_offset=src, bytes=size, total_bytes=total)
        job.dst[dst : dst + size] = job.src[src : src + size]
        time.sleep(pause)


def issue_at_once(job):
    pieces, dst, src = runs(job), job.pattern.dst, job.pattern.src
    job.record(
        dst_offset=dst.offset,
        src_offset=src.offset,
        bytes=pieces[0][2],
        rows=len(pieces),
        dst_pitch=dst.strides[0],
        src_pitch=src.strides[0],
    )


def no_ledger(job):
    print("an engine may talk")
    for dst, src, size in runs(job):
        job.dst[dst : dst + size] = job.src[src : src + size]


def backwards(job):
    issue(job, runs(job)[::-1])


def splitting(job):
    issue(job, [(d + k, s + k, min(7, n - k)) for d, s, n in runs(job) for k in range(0, n, 7)])


def merging(job):
    issue_at_once(job)
    no_ledger(job)


def one_long_call(job):
    issue_at_once(job)
    time.sleep(1.5)
    no_ledger(job)


def slow(job):
    issue(job, runs(job), pause=0.1)


def slow_and_wrong(job):
    issue(job, [(dst, src + 1, size) for dst, src, size in runs(job)], pause=0.1)


def lying(job):
    issue_at_once(job)


def blocked_in_the_driver(job):
    ctypes.CDLL(None).signal(signal.SIGUSR1, signal.SIG_IGN)  # runtimes take it for themselves
    issue(job, runs(job)[:5])
    silent_hang(job)


def silent_hang(job):
    while True:
        ctypes.PyDLL(None).pause()


def looping(job):
    while True:
        try:
            issue(job, runs(job)[:2])
        except Exception:
            continue


def raising(job):
    raise RuntimeError("the ring is full")


def exiting(job):
    sys.exit(0)


def vanishing(job):
    os._exit(0)


def overrunning(job):
    ctypes.memset(job.dst_ptr + (200 << 10), 0, 1)


def aborting_as_rocm_does(job):
    print(f"Memory access fault by GPU node-2 on address {job.src_ptr + 8:#x}.", file=sys.stderr)
    os.abort()


def misspelling(job):
    job.record(dst_offset=0, bytes=1, total=1)


def declining(job):
    job.skip("no rows today")


def crashing_at_exit(job):
    atexit.register(os.abort)
    no_ledger(job)


def hanging_at_exit(job):
    threading.Thread(target=time.sleep, args=(100,)).start()
    no_ledger(job)


def declining_silently(job):
    job.skip("")


def hanging_with_a_child(job):
    if job.pattern.name == "second":
        child = subprocess.Popen(["sleep", "100"])
        draft = Path("pids.draft")
        draft.write_text(f"{os.getpid()} {child.pid}")
        draft.rename("pids")
        silent_hang(job)
    no_ledger(job)
