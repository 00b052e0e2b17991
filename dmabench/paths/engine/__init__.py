"""Runs a user's engine, in Python or in a shared library, as a path."""
