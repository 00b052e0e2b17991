"""Every module and public class of the package says what it is."""

import ast
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "dmabench"


def undocumented(node: ast.Module | ast.ClassDef, name: str) -> Iterator[str]:
    """A class that is made inside a function is not public."""
    if not ast.get_docstring(node):
        yield name
    for child in node.body:
        if isinstance(child, ast.ClassDef) and not child.name.startswith("_"):
            yield from undocumented(child, f"{name}:{child.name}")


def test_every_module_and_public_class_has_a_docstring():
    files = sorted(PACKAGE.rglob("*.py"))
    assert files
    missing = [
        name
        for file in files
        for name in undocumented(ast.parse(file.read_bytes()), str(file.relative_to(PACKAGE)))
    ]
    assert missing == []
