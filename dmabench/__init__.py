"""Validate and benchmark GPU copies and fills. These names are the whole interface."""

from dmabench.arrays.as_pattern import pattern_of as _pattern_of
from dmabench.arrays.operations import copy, copy_many, fill
from dmabench.arrays.preparing import prepare
from dmabench.patterns.files import load, save
from dmabench.patterns.model import Pattern

__all__ = ["Pattern", "copy", "copy_many", "fill", "load", "prepare", "save"]

Pattern._read_arrays = _pattern_of
