"""Nodes to accept: several devices of the tests' HIP runtime, whose links have a set speed."""

import json
import platform

from host_hip import environment
from host_hip.sysfs import make_sysfs
from support import dmabench, require_backend

GBPS = 0.4
FLAT = '[[pattern]]\nname = "flat"\nop = "copy"\nshape = [65536]\nitemsize = 1\n'


def node(folder, devices, bridges=None, cards=None, **settings):
    """The variables of a node, and a file with one small pattern."""
    require_backend("emulated")
    (patterns := folder / "flat.toml").write_text(FLAT)
    sysfs = make_sysfs(folder / "sys", devices, bridges, cards)
    variables = environment(devices=devices, gbps=GBPS, **settings)
    return variables | {"DMABENCH_SYSFS": str(sysfs)}, patterns


def accept(folder, *words, **where):
    """The finished command, and its result file."""
    finished = dmabench("accept", "--out", folder / "out", *words, **where)
    return finished, json.loads((folder / "out" / f"{platform.node()}.json").read_text())


def failures(document):
    """Each failed link or fact, with the kinds of its findings."""
    found = {}
    for one in document["results"]:
        if one["verdict"] not in ("pass", "skipped") and one["path"] != "accept":
            link = one.get("link")
            place = (link["source"], link["destination"]) if link else one["pattern"]
            found.setdefault(place, set()).update(finding["kind"] for finding in one["findings"])
    return found
