"""The worker process. It owns the device, so a fault costs one case and a hang can be ended."""

import faulthandler
import platform
import resource
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from itertools import product
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from dmabench import _native
from dmabench.backends import open_backend
from dmabench.backends.base import Backend
from dmabench.backends.features import Feature
from dmabench.backends.gpu import GpuBackend
from dmabench.diagnostics.tracing import Tracer
from dmabench.errors import BackendError, InputError, one_line
from dmabench.paths import BUILT_IN
from dmabench.paths.engine import load_engine
from dmabench.runner.handover import receive_descriptors
from dmabench.runner.lane import Lane
from dmabench.runner.requests import STACK_SIGNAL, Setup, Starting, devices_of, map_boards


def serve(connections: Sequence[Connection], board_file: int) -> None:
    """There is a connection for each thread."""
    backend_name, paths, setup = connections[0].recv()
    mapping, boards = map_boards(board_file, setup)
    try:
        lanes = _start(connections[0], backend_name, paths, setup, boards)
    except Exception as error:
        if not isinstance(error, BackendError | InputError):
            error = BackendError(f"the {backend_name} backend cannot start ({one_line(error)})")
        connections[0].send(error)
        signal.pause()  # so that the parent can see what was loaded
        return

    with mapping, ThreadPoolExecutor(len(lanes)) as threads:
        others = threads.map(Lane.serve, lanes[1:], connections[1:])
        lanes[0].serve(connections[0])
        list(others)


def _start(
    connection: Connection,
    backend_name: str,
    paths: Sequence[str],
    setup: Setup,
    boards: Sequence[Sequence[_native.Board]],
) -> list[Lane]:
    backend = open_backend(backend_name, setup.device, setup.device_wraps)
    backend.adopt_thread()
    facts = _facts(backend)

    def announce(step: str) -> None:
        connection.send(Starting(facts, step))
        connection.recv()

    tracer = None
    if setup.profiler:
        announce("starting the profiler")
        tracer = Tracer(backend.name, alone=setup.threads == setup.streams == 1)
    if isinstance(backend, GpuBackend):
        announce(f"building a kernel with {backend.compiler}, which may be too old for the device")
        backend.prove_compiler()
    lanes = [Lane(backend, boards[0], tracer)]
    if setup.threads * setup.streams > 1 or setup.more_devices != ():
        announce("opening further streams and devices")
        lanes += [Lane(backend.sibling(backend.device), own, tracer) for own in boards[1:]]
        devices = devices_of(facts) if setup.more_devices is None else setup.more_devices
        for lane, stream, device in product(lanes, range(setup.streams), [None, *devices]):
            lane.runner(stream, device)
        backend.adopt_thread()
    for path in paths:
        if path not in BUILT_IN:
            announce(f"loading {path}")
            load_engine(path)
    connection.send(facts)
    return lanes


def _facts(backend: Backend) -> dict[str, Any]:
    return {
        "backend": backend.name,
        **backend.describe(),
        "device_index": backend.device,
        "mismatches": backend.mismatches(),
        "features": {
            feature.value: {
                "usable": feature not in backend.missing,
                "reason": backend.missing.get(feature),
            }
            for feature in Feature
        },
        "dmabench": metadata.version("dmabench"),
        "python": platform.python_version(),
        "numpy": np.__version__,
    }


def main() -> None:
    board_file, lifeline, stack_file, *channels = receive_descriptors(sys.argv[1])
    _native.die_with_parent(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    faulthandler.enable(stack_file)
    faulthandler.register(STACK_SIGNAL, stack_file)
    _native.report_crashes(stack_file)
    serve([Connection(channel) for channel in channels], board_file)


if __name__ == "__main__":
    main()
