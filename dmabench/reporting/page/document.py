"""Puts the sections, the scripts and the styles into one file that needs nothing else."""

import base64
import hashlib
import json
import math
from collections.abc import Callable, Iterable, Sequence
from importlib import metadata
from pathlib import Path
from string import Template
from typing import Any

from dmabench.reporting.page import history, node, speed
from dmabench.reporting.page.blocks import Block, Section
from dmabench.reporting.page.comparison import comparisons
from dmabench.reporting.page.environment import environment
from dmabench.reporting.page.failures import causes, failures
from dmabench.reporting.page.fleet import fleet
from dmabench.reporting.page.grid import grid
from dmabench.reporting.page.hip_beside_cuda import hip_beside_cuda
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.soak import soak
from dmabench.reporting.page.summary import summary
from dmabench.reporting.terminal import plain

ASSETS = Path(__file__).parent / "assets"
_SECTIONS: dict[str, Callable[[Inputs], Iterable[Block]]] = {
    "Summary": summary,
    "Acceptance": node.acceptance,
    "Likely causes": causes,
    "Failures": failures,
    "Comparison": comparisons,
    "Trend": history.by_date,
    "Links": node.links,
    "Patterns by paths": grid,
    "Throughput": speed.throughput,
    "Naive against fused": speed.naive_against_fused,
    "Beside other work": speed.beside_loads,
    "Chunk size": speed.sweep,
    "HIP beside CUDA": hip_beside_cuda,
    "History": history.by_commit,
    "Soak": soak,
    "Fleet": fleet,
    "Environment": environment,
}
_LIBRARIES = {"d3": "7.9.2", "plot": "0.6.19"}
_SCRIPTS = ("dom", "text", "table", "chart", "row_charts", "line_chart", "rank_map", "main")
_STYLES = ("colours", "page", "tables", "charts")


def sections_of(inputs: Inputs) -> list[Section]:
    sections = (Section(title, list(blocks(inputs))) for title, blocks in _SECTIONS.items())
    return [section for section in sections if section.blocks]


def page_html(sections: Sequence[Section]) -> bytes:
    libraries = "\n".join(
        f"/*\n{_asset(f'vendor/{name}.LICENSE')}*/\n{_asset(f'vendor/{name}-{version}.min.js')}"
        for name, version in _LIBRARIES.items()
    )
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    return (
        Template(_asset("page.html"))
        .substitute(
            version=metadata.version("dmabench"),
            script_hashes=f"{_hash(libraries)} {_hash(script)}",
            style="\n".join(_asset(f"{name}.css") for name in _STYLES),
            # With no "<", nothing in a name can end the element or start a comment.
            sections=json.dumps(_as_data(sections), separators=(",", ":")).replace("<", "\\u003c"),
            libraries=libraries,
            script=script,
        )
        .encode()
    )


def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _as_data(value: Any) -> Any:
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    if isinstance(value, str):
        return value if value.isprintable() else plain(value).plain
    if isinstance(value, Sequence):
        return list(map(_as_data, value))
    fields = {name: _as_data(field) for name, field in vars(value).items()}
    return {"kind": type(value).__name__, **fields} if isinstance(value, Block) else fields
