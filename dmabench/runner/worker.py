"""The worker process. It owns the device, so a fault costs one case and a hang can be ended."""

import faulthandler
import os
import platform
import resource
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import metadata
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from dmabench import _native
from dmabench.backends import open_backend
from dmabench.backends.base import Backend
from dmabench.backends.features import Feature
from dmabench.backends.gpu import GpuBackend
from dmabench.errors import BackendError, InputError, one_line
from dmabench.paths import BUILT_IN
from dmabench.paths.engine import load_engine
from dmabench.runner.case import CaseRunner
from dmabench.runner.requests import STACK_SIGNAL, Crash, Phase, Starting, enter, map_board


def serve(connection: Connection, board: _native.Board) -> None:
    backend_name, paths = connection.recv()
    try:
        backend = _start(connection, backend_name, paths)
    except Exception as error:
        if not isinstance(error, BackendError | InputError):
            error = BackendError(f"the {backend_name} backend cannot start ({one_line(error)})")
        connection.send(error)
        signal.pause()  # so that the parent can see what was loaded
        return

    runner = CaseRunner(backend, board)
    while case := connection.recv():
        enter(board, Phase.PREPARING)
        try:
            result = runner.run(case)
        except BaseException as error:  # an engine may even call sys.exit
            connection.send(Crash(one_line(error), traceback.format_exc()))
            signal.pause()  # the parent ends this process: its device may be poisoned
            return
        connection.send(result)
    runner.release()


def _start(connection: Connection, backend_name: str, paths: Sequence[str]) -> Backend:
    backend = open_backend(backend_name)
    backend.adopt_thread()
    facts = _facts(backend)

    def announce(step: str) -> None:
        connection.send(Starting(facts, step))
        connection.recv()

    if isinstance(backend, GpuBackend):
        announce(f"building a kernel with {backend.compiler}, which may be too old for the device")
        backend.prove_compiler()
    for path in paths:
        if path not in BUILT_IN:
            announce(f"loading {path}")
            load_engine(path)
    connection.send(facts)
    return backend


def _facts(backend: Backend) -> dict[str, Any]:
    return {
        "backend": backend.name,
        **backend.describe(),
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
    channel, board_file, lifeline, stack_file = map(int, sys.argv[1:])
    _native.die_with_parent(lifeline)
    for descriptor in (channel, board_file, lifeline, stack_file):
        os.set_inheritable(descriptor, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    faulthandler.enable(stack_file)
    faulthandler.register(STACK_SIGNAL, stack_file)
    _native.report_fault_addresses()
    mapping, board = map_board(board_file)
    with mapping:
        serve(Connection(channel), board)


if __name__ == "__main__":
    main()
