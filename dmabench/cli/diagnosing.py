"""The doctor command."""

from dataclasses import replace
from typing import Annotated

import typer

from dmabench.backends import NAMES, default_backend
from dmabench.cli import options as opt
from dmabench.cli.outputs import Outputs, json_bytes, write_file
from dmabench.cli.setups import worker_setup
from dmabench.reporting.diagnosis import print_diagnosis
from dmabench.runner.doctor import diagnose, document_of
from dmabench.runner.requests import Limits


def doctor(
    backend: opt.Backend = None,
    device: opt.Device = None,
    timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", callback=opt.positive, help="How long each step may take."),
    ] = 30,
    json: opt.Json = None,
) -> None:
    """Say which backends work here, and why others do not.

    Starts each backend, or only the one that --backend names. Lists its devices, versions and
    loaded libraries, and tries a few tiny copies.
    """
    outputs, default = Outputs(json, None, ()), default_backend()
    console = outputs.console
    limits = Limits(timeout, own_work_seconds=timeout)
    setup, diagnoses = worker_setup(device), {}
    for name in [backend] if backend else NAMES:
        diagnoses[name] = found = diagnose(name, limits, setup)
        facts = found.report.environment
        facts = replace(facts, warnings=[*(facts.warnings or ()), *found.vendor_faults])
        print_diagnosis(console, name, found.reason, facts, found.report.results)
    console.print(f"the default backend is {default}")
    if outputs.json:
        write_file(outputs.json, json_bytes(document_of(default, list(diagnoses.values()))))
    if any(result.failed for found in diagnoses.values() for result in found.report.results):
        raise typer.Exit(1)
    raise typer.Exit(2 if diagnoses[backend or default].reason else 0)
