"""Runs cases in a worker process, so that a crash or a hang costs only one case.

A case is one pattern on one path. In the parent, `supervisor` sends cases (`requests`) to the
worker's `process`, `watchdog` notices a hang, and `postmortem` reports it. In the `worker`, `case`
sets up buffers and the path, `trial` takes them through their runs, and `checked_path` judges each
run.
"""
