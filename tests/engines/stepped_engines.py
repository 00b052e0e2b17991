"""Python engines with a life cycle, and callables that only look as if they had one."""

import os
import threading
from dataclasses import dataclass
from pathlib import Path


def move(job):
    job.dst_view()[...] = job.src_view()


class Logging:
    """Writes each step to the file that its parameter names."""

    version = "2.0"

    def __init__(self):
        self.starts = []

    def start(self, job):
        self.starts.append((job.backend, job.device))

    def log(self, job, step):
        assert self.starts == [("cpu", 0)]
        assert job.recording == (step in ("run", "wait"))
        with Path(job.params["log"]).open("a") as file:
            print(step, job.dst_ptr, file=file)
        if job.params.get("skip") == step:
            job.skip("not today")

    def prepare(self, job):
        assert job.state is None
        self.log(job, "prepare")
        return job.dst_view(), job.src_view()

    def run(self, job):
        self.log(job, "run")

    def wait(self, job):
        self.log(job, "wait")
        dst, src = job.state
        dst[...] = src

    def release(self, job):
        self.log(job, "release")
        job.state[0].sum()  # the buffers must still be there


class Snapshot:
    def prepare(self, job):
        return job.src_view().copy()

    def run(self, job):
        job.dst_view()[...] = job.state


class Troubled:
    """TROUBLE names a step, and what goes wrong there."""

    def step(self, name):
        step, trouble = os.environ["TROUBLE"].split()
        if step == name:
            {"hang": threading.Event().wait, "abort": os.abort, "raise": lambda: 1 / 0}[trouble]()

    def start(self, job):
        self.step("start")

    def run(self, job):
        move(job)

    def stop(self, job):
        self.step("stop")


class Unwilling:
    def start(self, job):
        job.skip(f"no {job.backend}")

    def run(self, job):
        move(job)


@dataclass
class WithSettings:
    piece: int = 64

    def run(self, job):
        move(job)


def never(*_):
    raise AssertionError("this is not a step")


class MadeFromTheJob:
    run = prepare = start = never

    def __init__(self, job):
        move(job)


class MadeFromAnOptionalJob(MadeFromTheJob):
    def __init__(self, job=None):
        move(job)


class Callable:
    run = prepare = start = wait = release = never

    def __call__(self, job):
        move(job)


def function(job):
    move(job)


function.run = function.prepare = function.wait = never
callable_object, instance = Callable(), WithSettings()
