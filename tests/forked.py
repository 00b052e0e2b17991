"""Runs a command in a fork of a process that has already imported it, which halves its cost."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from dmabench.cli import main

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["dmabench.cli", "typer._adapters"])  # typer's is imported late


def _become_command(words, cwd, variables, outputs):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    for descriptor, file in enumerate(outputs, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT), descriptor)
    sys.argv = ["dmabench", *words]
    main()


def run_forked(words, cwd, timeout):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        given = (words, cwd or Path.cwd(), dict(os.environ), outputs)
        (process := _SERVER.Process(target=_become_command, args=given)).start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(words, timeout)
        return subprocess.CompletedProcess(words, process.exitcode, *map(Path.read_text, outputs))
