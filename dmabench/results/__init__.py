"""The types of a result file, each defined once, and the reading and writing of such files."""

from dmabench.results.case import Activity, Finding, Result, Verdict
from dmabench.results.environment import DeviceFacts, Environment, FeatureState, LibraryFiles
from dmabench.results.group import Group
from dmabench.results.link import Link, LinkTest
from dmabench.results.report import SCHEMA, Report
from dmabench.results.timing import (
    ON_THE_DEVICE,
    Beside,
    IncludedTiming,
    Load,
    Submission,
    Timing,
    direction_of,
)

__all__ = [
    "ON_THE_DEVICE",
    "SCHEMA",
    "Activity",
    "Beside",
    "DeviceFacts",
    "Environment",
    "FeatureState",
    "Finding",
    "Group",
    "IncludedTiming",
    "LibraryFiles",
    "Link",
    "LinkTest",
    "Load",
    "Report",
    "Result",
    "Submission",
    "Timing",
    "Verdict",
    "direction_of",
]
