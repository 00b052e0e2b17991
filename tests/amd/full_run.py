"""Runs all of dmabench that an emulated GPU can bear, which is too much for CI.

    python tests/amd/full_run.py FOLDER [STEP...]

Each step leaves its results and its text in the folder. The exit status is 1 unless every case
passes, fails by a known fault of AMD's, or is skipped because it cannot exist.
"""

import json
import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from on_emulator import EMULATE, HERE, dmabench_command, outcome_of, surprises

from dmabench.patterns.files import save
from dmabench.patterns.model import buffer_bytes, sides
from dmabench.patterns.sets import patterns_of

SETS = ("catalogue", "indexed", "in-place")
LARGEST_BYTES = 1 << 20
CALL_PATHS = ("naive", "pitched", "graph")  # batch needs HIP 7.1
# Some cases always meet these two, so their absence would be a surprise too.
CERTAIN_FAULTS = {"pitched": "memset-first-row", "pool-relay": "pool-early-reuse"}


def options(name, values):
    return [f"--{name}={value}" for value in values]


def commands(folder):
    """Each step's command, which writes FOLDER/STEP.json."""
    patterns = folder / "patterns.json"
    three_paths = options("path", ("naive", "pitched", "fused"))
    fuzz = ["fuzz", "--seed=1", "--count=1000", "--keep-going", f"--save-to={folder}"]
    steps = {
        path: ["check", patterns, f"--path={path}"] for path in ("fused", *CALL_PATHS, "pool-relay")
    } | {
        "selftest": ["selftest"],
        "fuzz": [*fuzz, *options("set", SETS), *three_paths],
        "devices": ["devices", *three_paths],
    }
    own = {
        name: dmabench_command(*words, f"--json={folder}/{name}.json")
        for name, words in steps.items()
    }
    arrays = [sys.executable, HERE / "programs/array_calls.py", folder / "copy.json"]
    return own | {"copy": [sys.executable, EMULATE, *arrays]}


def is_small(pattern):
    return all(buffer_bytes(pattern, side) <= LARGEST_BYTES for side in sides(pattern).values())


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_step(name, command, folder):
    """Prints what came of it, and gives its problems."""
    file, text = folder / f"{name}.json", folder / f"{name}.txt"
    file.unlink(missing_ok=True)
    start, used = time.monotonic(), processor_seconds()
    with text.open("w") as output:
        status = subprocess.run(command, stdout=output, stderr=output).returncode
    if status not in (0, 1) or not file.exists():
        return [f"it ended with status {status}; see {text}"]
    document = json.loads(file.read_text())
    results = document["results"]
    counts = Counter(map(outcome_of, results))
    tally = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common())
    times = f"{time.monotonic() - start:.0f} s, and {processor_seconds() - used:.0f} s of CPU"
    print(f"{name}: {tally} ({times})", flush=True)
    problems = surprises(results)
    if document.get("interrupted") or not results:
        problems.append(f"it did not run to its end; see {text}")
    if name in CERTAIN_FAULTS and CERTAIN_FAULTS[name] not in counts:
        problems.append(f"no case met {CERTAIN_FAULTS[name]}")
    return problems


def main(folder, *chosen):
    folder = Path(folder).resolve()
    steps = commands(folder)
    if unknown := [name for name in chosen if name not in steps]:
        print(f"there is no step {unknown[0]}; give any of {', '.join(steps)}", file=sys.stderr)
        return 2
    folder.mkdir(parents=True, exist_ok=True)
    save(folder / "patterns.json", filter(is_small, patterns_of(SETS)))
    status = 0
    for name in chosen or steps:
        for problem in run_step(name, steps[name], folder):
            print(f"{name}: UNEXPECTED: {problem}", flush=True)
            status = 1
    return status


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        print(__doc__, end="", file=sys.stderr)
        sys.exit(2)
    sys.exit(main(*sys.argv[1:]))
