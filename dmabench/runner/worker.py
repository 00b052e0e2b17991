"""The worker process. It owns the device, so a fault costs one case and a hang can be ended."""

import faulthandler
import platform
import resource
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib import metadata
from itertools import product
from multiprocessing.connection import Connection

import numpy as np

from dmabench._native import SharedProgress, die_with_parent, report_stacks
from dmabench.backends import import_backend, is_gpu, open_device
from dmabench.backends.device import Closable, Device
from dmabench.backends.features import Feature
from dmabench.backends.gate import GATE_KERNEL
from dmabench.backends.gpu import GpuDevice
from dmabench.diagnostics.connections import Connections
from dmabench.diagnostics.numa import move_near
from dmabench.diagnostics.tracing import Tracer
from dmabench.errors import BackendError, InputError, Skip, one_line
from dmabench.paths import BUILT_IN
from dmabench.paths.engine.lifetime import start, stop_all
from dmabench.paths.engine.loading import load_engine
from dmabench.paths.engine.steps import Step
from dmabench.results import Environment, FeatureState
from dmabench.runner.compile_ahead import FEWEST_PATTERNS, MOST_PATTERNS, CompileAhead
from dmabench.runner.engine_threads import ENGINE_THREADS
from dmabench.runner.handover import receive_descriptors
from dmabench.runner.requests import STACK_SIGNAL, Phase, Setup, Starting, enter, map_progress
from dmabench.runner.worker_thread import WorkerThread


class _Devices(Closable):
    """The devices that the worker's threads share. Each is opened when it is first asked for."""

    def __init__(self, backend: str, setup: Setup) -> None:
        self._backend, self._lock = backend, threading.Lock()
        self.own = open_device(backend, setup.device, setup.device_wraps)
        self._open = {self.own.number: self.own}

    def __call__(self, number: int | None) -> Device:
        if number is None:
            return self.own
        with self._lock:
            if number not in self._open:
                self._open[number] = open_device(self._backend, number)
            return self._open[number]

    def close(self) -> None:
        for device in self._open.values():
            device.close()


def serve(connections: Sequence[Connection], progress_file: int) -> None:
    """Starts the backend, and runs the cases that come. There is a connection for each thread."""
    backend, paths, setup = connections[0].recv()
    mapping, progress_slots = map_progress(progress_file, setup)
    owner = ExitStack()  # left open after an error, when the driver may not answer
    try:
        threads = _start(connections[0], backend, paths, setup, progress_slots, owner)
    except Exception as error:
        if not isinstance(error, BackendError | InputError):
            error = BackendError(f"the {backend} backend cannot start ({one_line(error)})")
        connections[0].send(error)
        signal.pause()  # so that the parent can see what was loaded
        return

    with mapping, ThreadPoolExecutor(len(threads)) as pool:
        others = pool.map(WorkerThread.serve, threads[1:], connections[1:])
        threads[0].serve(connections[0])
        list(others)
        stop_all(progress_slots[0][0])
    owner.close()


def _start(
    connection: Connection,
    backend: str,
    paths: Sequence[str],
    setup: Setup,
    progress_slots: Sequence[Sequence[SharedProgress]],
    owner: ExitStack,
) -> list[WorkerThread]:
    ahead = None
    if is_gpu(backend) and len(setup.compile_ahead) >= FEWEST_PATTERNS:
        import_backend(backend)  # once, and not in each forked process
        ahead = owner.enter_context(CompileAhead(setup.compile_ahead[:MOST_PATTERNS]))
    devices = owner.enter_context(_Devices(backend, setup))
    device = devices.own
    device.make_current()
    environment = _environment_of(device)

    def announce(step: str) -> None:
        connection.send(Starting(environment, step))
        connection.recv()

    numbers = environment.device_numbers if setup.more_devices is None else setup.more_devices
    if environment.devices and setup.reads_connections:
        announce("reading how the devices are connected")
        environment = _with_connections(
            environment, {k: devices(k) for k in (device.number, *numbers)}
        )
    tracer = None
    if setup.profiler:
        announce("starting the profiler")
        tracer = Tracer(device.backend, alone=setup.threads == setup.streams == 1)
    if isinstance(device, GpuDevice):
        compiler = device.kernels.compiler
        announce(f"building a kernel with {compiler.name}, which may not support the device")
        _prove_compiler(device)
        if ahead:
            announce("planning kernels")
            ahead.start_compiling(device.kernels)
    threads = [owner.enter_context(WorkerThread(devices, own, tracer)) for own in progress_slots]
    threads[0].runner(0, None).stream.make_current()  # an engine may use it as it is loaded
    if setup.threads * setup.streams > 1 or setup.more_devices != ():
        announce("opening further streams and devices")
        for thread, stream, number in product(threads, range(setup.streams), [None, *numbers]):
            thread.runner(stream, number)
    ENGINE_THREADS.claim_all()
    engines = [path for path in paths if path not in BUILT_IN]
    for path in engines:
        announce(f"loading {path}")
        if Step.START in load_engine(path).functions:
            announce(f"in the start step of {path}")
        _start_engine(path, device, progress_slots[0][0])
    versions = {path: version for path in engines if (version := load_engine(path).version())}
    connection.send(replace(environment, engines=versions or None))
    return threads


def _start_engine(path: str, device: Device, progress: SharedProgress) -> None:
    enter(progress, Phase.RUNNING)  # so that --timeout applies
    try:
        with suppress(Skip):  # each case will say so
            start(load_engine(path), device, progress)
    except (Exception, SystemExit) as error:
        raise InputError(f"--path {path}: {one_line(error)}; {Step.START.place}") from None
    enter(progress, Phase.PREPARING)


def _prove_compiler(device: GpuDevice) -> None:
    """Raises BackendError unless what the compiler makes loads on the device."""
    try:
        device.kernels.function(GATE_KERNEL)
    except Exception as error:
        remedies = device.mismatches() or ["see that the compiler supports the device"]
        raise BackendError(
            f"the {device.backend} backend cannot build a kernel with "
            f"{device.kernels.compiler.name} ({one_line(error)}); {'; '.join(remedies)}, "
            "or use --backend cpu"
        ) from None


def _with_connections(facts: Environment, in_use: Mapping[int, Device]) -> Environment:
    """Only a device that the run uses is put under load; another may be someone else's."""
    assert facts.backend and facts.devices and facts.device_index is not None
    devices = []
    for number, device in enumerate(facts.devices):
        connections = Connections(facts.backend, device)
        is_ours = number in in_use
        devices.append(
            connections.read_under_load(in_use[number]) if is_ours else connections.read()
        )
    return replace(facts, devices=devices, vbios=devices[facts.device_index].vbios)


def _environment_of(device: Device) -> Environment:
    """Places the thread too, before it allocates anything."""
    return replace(
        device.facts,
        placement=move_near(device.facts.bus_id),
        backend=device.backend,
        device_index=device.number,
        mismatches=device.mismatches(),
        features={
            feature.value: FeatureState(feature not in device.missing, device.missing.get(feature))
            for feature in Feature
        },
        dmabench=metadata.version("dmabench"),
        python=platform.python_version(),
        numpy=np.__version__,
    )


def main() -> None:
    progress_file, lifeline, stack_file, *channels = receive_descriptors(sys.argv[1])
    die_with_parent(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    faulthandler.enable(stack_file)
    faulthandler.register(STACK_SIGNAL, stack_file)
    report_stacks(stack_file, STACK_SIGNAL)
    serve([Connection(channel) for channel in channels], progress_file)


if __name__ == "__main__":
    main()
