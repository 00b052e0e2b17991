"""Patterns: descriptions of copies and fills, as plain data.

`model` defines one, and `files` reads and writes them. The other modules hold the built-in sets,
make random patterns, choose those that a command runs, and shrink one that fails, or
find those near it.
"""
