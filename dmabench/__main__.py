"""Runs the command line, for `python -m dmabench`."""

from dmabench.cli import main

main()
