"""Which names a piece of source code mentions, and which it writes.

A changed value does not show who changed it. This is how a test's patch is told from a cache that
the engine filled when the test called it.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

TOP_LEVEL = "<module>"
_ADDERS = {"add", "append", "appendleft", "extend", "insert", "setdefault", "update", "fill"}
_PATCHERS = {"setattr", "delattr", "setitem", "delitem", "patch", "__dict__", "vars"}


@dataclass
class Uses:
    """The names that some source code mentions, assigns or mutates, and quotes."""

    mentions: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    quoted: set[str] = field(default_factory=set)  # in strings and keywords, as patchers take them

    def include(self, other: "Uses") -> None:
        self.mentions |= other.mentions
        self.writes |= other.writes
        self.quoted |= other.quoted

    @property
    def targets(self) -> set[str]:
        """The names that it writes, directly or through a patching function such as setattr."""
        return self.writes | self.quoted if self.mentions & _PATCHERS else self.writes


@lru_cache(maxsize=64)
def uses_from(
    files: frozenset[str], roots: frozenset[str] | None, but: frozenset[str] = frozenset()
) -> Uses:
    """The uses of some definitions in `files`, and of all that those mention in turn.

    It starts from the names in `roots`, or from every definition if that is None. It never enters
    those in `but`.
    """
    tables = [_definitions(file) for file in files]
    waiting = {name for table in tables for name in table} if roots is None else set(roots)
    total, done = Uses(), set(but)
    while waiting := waiting - done:
        done |= waiting
        for table in tables:
            for name in waiting & table.keys():
                total.include(table[name])
        waiting = total.mentions
    return total


@cache
def _definitions(file: str) -> dict[str, Uses]:
    """The uses of each function, method and class in a file, by its bare name."""
    table: defaultdict[str, Uses] = defaultdict(Uses)
    try:
        _gather(ast.parse(Path(file).read_bytes()).body, TOP_LEVEL, table)
    except (OSError, SyntaxError, ValueError):
        return {}  # with no source, no change passes for a cache
    return dict(table)


def _gather(body: Iterable[ast.stmt], owner: str, table: defaultdict[str, Uses]) -> None:
    for statement in body:
        name = owner
        if isinstance(statement, ast.ClassDef):
            _gather(statement.body, statement.name, table)
            continue
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
            if owner == TOP_LEVEL or statement.name not in ("__init__", "__post_init__"):
                name = statement.name
            table[owner].mentions.update(filter(None, map(_last_name, statement.decorator_list)))
        for node in _nodes(statement):
            _note(node, table[name])


def _nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All under it, but of an assert only what it calls: looking at a cache changes nothing."""
    if isinstance(node, ast.Assert):
        yield from (one.func for one in ast.walk(node) if isinstance(one, ast.Call))
    else:
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _nodes(child)


def _note(node: ast.AST, uses: Uses) -> None:
    if isinstance(node, ast.Name | ast.Attribute):
        uses.mentions.add(_last_name(node))
    elif isinstance(node, ast.alias) and node.asname:
        uses.mentions.add(node.name)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        uses.quoted.add(node.value.rpartition(".")[2])
    elif isinstance(node, ast.keyword) and node.arg:
        uses.quoted.add(node.arg)

    if isinstance(node, ast.Global | ast.Nonlocal):
        uses.writes.update(node.names)
    elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        uses.writes.add(_last_name(node))
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr in _ADDERS:
            uses.writes.add(_last_name(node.func.value))
        elif node.func.attr in ("setitem", "delitem", "dict") and node.args:
            uses.writes.add(_last_name(node.args[0]))


def _last_name(node: ast.AST) -> str:
    """`b` of `a.b[1][2]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""
