"""Makes plain asv commands safe for this suite. docs/tracking.md gives the reason for each change.

asv loads it through asv.conf.json. It cannot import dmabench, which asv's own Python may lack.
"""

import atexit
import functools
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from asv import util
from asv.commands.compare import Compare
from asv.commands.continuous import Continuous
from asv.commands.run import Run
from asv.console import log
from asv.environment import ExistingEnvironment, get_environments
from asv.machine import Machine
from asv.results import Results

_HOST_FACTOR = 1.5
_ON_THE_HOST = re.compile(r"'naive'|'cpu'|'upload-|'kv-swap-|track_one_call|track_new_shape")
_SUSPECTS_AT_ONCE, _CONFIRMATIONS = 2, 2
_QUERY_SECONDS = 20
_SHIPPED = re.compile(r"dmabench/(?!benchmarks/).*\.(py|toml)|kernels/.*")
_WHERE_INSTALLED = (
    "import dmabench, importlib.resources as r;"
    "print(dmabench.__file__, r.files('dmabench.kernels') / 'gate.cu', sep='\\n')"
)


def setup() -> None:
    descriptor, os.environ["DMABENCH_ASV_NOTES"] = tempfile.mkstemp(prefix="dmabench-asv-")
    os.close(descriptor)
    atexit.register(os.unlink, os.environ["DMABENCH_ASV_NOTES"])
    ExistingEnvironment.python = property(lambda self: _version_of(self._executable))
    ExistingEnvironment.name = property(lambda self: f"existing-py{self.python}")
    Machine.load = _load_machine
    Run.run = functools.partial(_run, Run.run)
    Continuous.run = functools.partial(_continuous, Continuous.run)
    Compare.print_table = functools.partial(_print_table, Compare.print_table)
    Compare.run = functools.partial(_compare, Compare.run)
    Results.add_result = functools.partialmethod(_add_result, Results.add_result)
    Results.save = functools.partialmethod(_save, Results.save)


@functools.cache
def hardware(root: Path = Path("/")) -> dict[str, str]:
    """Nothing that differs between two containers on like machines."""
    model = re.search(r"^model name\s*: (.+)", (root / "proc/cpuinfo").read_text(), re.MULTILINE)
    facts = {"gpu": _gpu(root), "cpu": model[1] if model else "", "arch": platform.machine()}
    cores = "" if facts["gpu"] else f"{len(os.sched_getaffinity(0))} cores"
    words = re.sub(r"\((r|tm)\)", "", f"{facts['gpu']} {facts['cpu'] or facts['arch']}".lower())
    return {"machine": "-".join(re.findall(r"[a-z0-9]+", f"{words} {cores}")), **facts}


def _gpu(root: Path) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True, timeout=_QUERY_SECONDS).partition("\n")[0]
    for card in sorted(root.glob("sys/bus/pci/drivers/amdgpu/*:*")):
        with suppress(OSError):
            if name := (card / "product_name").read_text().strip():
                return name
        with suppress(OSError):
            return f"AMD {(card / 'device').read_text().strip()}"
    return ""


@functools.cache
def _version_of(python: str) -> str:
    """In place of its path, which would differ from node to node, and end up in results/."""
    script = "import sys; print(*sys.version_info[:2], sep='.', end='')"
    return subprocess.check_output([python, "-c", script], text=True)


def _load_machine(machine_name: str | None = None, **_: object) -> Machine:
    machine = Machine()
    vars(machine).update(hardware(), machine=machine_name or hardware()["machine"])
    return machine


def _run(run: Callable[..., Any], conf: Any, **options: Any) -> Any:
    if commit := options.get("set_commit_hash"):
        for environment in get_environments(conf, options.get("env_spec"), verbose=False):
            if isinstance(environment, ExistingEnvironment):
                _require_installed(environment, commit)
    return run(conf, **options | {"record_samples": True})


def _require_installed(environment: Any, commit: str) -> None:
    """asv would file any code's times under any commit."""
    try:
        anchors = environment.run(["-P", "-c", _WHERE_INSTALLED]).splitlines()
        listing = util.check_output(["git", "ls-tree", "-r", "--full-tree", commit])
    except util.ProcessError:
        raise util.UserError(f"cannot find both the installed dmabench and {commit}") from None
    folders = {"dmabench": Path(anchors[0]).parent, "kernels": Path(anchors[1]).parent}
    for _, _, digest, name in (line.split(maxsplit=3) for line in listing.splitlines()):
        top, _, rest = name.partition("/")
        if _SHIPPED.fullmatch(name) and _git_digest(folders[top] / rest) != digest:
            raise util.UserError(f"the installed dmabench is not {commit}: {name} differs")


def _git_digest(file: Path) -> str | None:
    if not file.is_file():
        return None
    content = file.read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def _continuous(run: Callable[..., Any], conf: Any, **options: Any) -> Any:
    """A host that others share has slow spells, so a slowdown counts only if it comes again."""
    chosen = any(word.startswith(("-f", "--fa")) for word in sys.argv)
    host_factor = options["factor"] if chosen else _HOST_FACTOR
    if not hardware()["gpu"]:
        options["factor"] = host_factor
    outcome, repeats = run(conf, **options), Counter[tuple[str, ...]]()
    seemed_slower = any(ratio > options["factor"] for ratio in _ratios.values())
    while outcome is True and (suspects := _slowest_cases(options["factor"], host_factor)):
        if any(repeats[case] == _CONFIRMATIONS for case in suspects):
            return 1
        repeats.update(suspects)
        names = [f"{name}({', '.join(params)})" for name, *params in suspects]
        log.info(f"Measuring again: {' '.join(names)}")
        os.environ["DMABENCH_ASV_ONLY"] = " ".join(case[1].strip("'") for case in suspects)
        again = run(conf, **options | {"bench": list(map(re.escape, names))})
        if not isinstance(again, bool):
            return again  # a benchmark failed
    if seemed_slower and outcome is True:
        log.info("No slowdown was past the host's noise and came again.")
        return 0
    return outcome


_ratios: dict[tuple[str, ...], float] = {}


def _slowest_cases(factor: float, host_factor: float) -> list[tuple[str, ...]]:
    slower = [
        case
        for case, ratio in _ratios.items()
        if ratio > (host_factor if _ON_THE_HOST.search(" ".join(case)) else factor)
    ]
    return sorted(slower, key=_ratios.__getitem__)[-_SUSPECTS_AT_ONCE:]


def _print_table(print_table: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Keeps the ratios that `asv continuous` shows."""
    if options.get("resultset_1"):
        sets = {key: list(options[key]) for key in ("resultset_1", "resultset_2")}
        options |= sets
        for (name, params, before, *_), (_, _, after, *_) in zip(*sets.values(), strict=True):
            for case, old, new in zip(product(*params), before, after, strict=True):
                _ratios[name, *case] = new / old if old and new else 0
    return print_table(*arguments, **options)


def _compare(run: Callable[..., Any], conf: Any, **options: Any) -> Any:
    own = hardware()["machine"]
    if not options["machine"] and Path(conf.results_dir, own).is_dir():
        options["machine"] = own
    return run(conf, **options)


_failures: dict[tuple[str, str, str], set[int]] = {}


def _add_result(
    results: Any, add: Callable[..., None], benchmark: Any, result: Any, **options: Any
) -> None:
    """A case that failed in one round has failed, whatever a later round measures."""
    failed = _failures.setdefault((results.commit_hash, results.env_name, benchmark["name"]), set())
    failed.update(number for number, value in enumerate(result.result) if value is None)
    if failed:
        values = [None if number in failed else value for number, value in enumerate(result.result)]
        result = result._replace(result=values, errcode=result.errcode or 1)
    add(results, benchmark, result, **options)


def _save(results: Any, save: Callable[..., None], folder: str) -> None:
    """Adds the suite's notes, under a key that asv ignores."""
    file, notes = Path(folder, results._filename), Path(os.environ["DMABENCH_ASV_NOTES"])
    kept = json.loads(file.read_text()).get("dmabench", {}) if file.exists() else {}
    for backend, new in json.loads(notes.read_text() or "{}").items():
        cases = [*kept.get(backend, {}).get("cases", ()), *new["cases"]]
        kept[backend] = new | {"cases": [*{(c["pattern"], c["path"]): c for c in cases}.values()]}
    notes.write_text("")
    save(results, folder)
    document = json.loads(file.read_text()) | {"dmabench": kept}
    file.write_text(json.dumps(document, separators=(",", ":")) + "\n")
