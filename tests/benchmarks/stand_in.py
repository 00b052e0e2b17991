"""Answers as `dmabench bench` would, but at once. The tests commit changes to BEHAVIOUR."""

import json
import os
import sys
from pathlib import Path

BEHAVIOUR = "steady"


def options(name):
    return [word.partition("=")[2] for word in sys.argv if word.startswith(f"--{name}=")]


def is_first_run():
    mark = Path(os.environ["STAND_IN_MARK"])
    first = not mark.exists()
    mark.touch()
    return first


if options("backend") not in ([], ["cpu"]):
    sys.exit("dmabench: that backend cannot start")
behaviour = BEHAVIOUR
if behaviour.endswith(" once"):
    behaviour = behaviour.removesuffix(" once") if is_first_run() else "steady"
results = []
for pattern in options("only"):
    for path in options("path"):
        seconds = 2e-3 if behaviour == "slow" and path == "fused" else 1e-3
        wrong = behaviour == "wrong" and (pattern, path) == ("small-box", "fused")
        verdict = "skipped" if behaviour == "skipping" else "fail" if wrong else "pass"
        entry = {"pattern": pattern, "path": path, "verdict": verdict, "reason": None}
        entry |= {"findings": [], "bytes": 4096, "rows": 1, "extrapolated": path == "naive"}
        samples = [seconds * (1 + k / 1000) for k in range(-5, 6)]
        results.append(entry | {"samples": samples, "ceiling_seconds": 5e-4})
if behaviour == "crashing at exit":
    results.append(results[0] | {"pattern": "(worker exit)", "verdict": "crashed"})
facts = {"backend": "cpu", "device": "stand-in", "libraries": {"loaded": [__file__]}}
print(json.dumps({"environment": facts, "interrupted": False, "results": results}))
