"""Runs the fused kernels, which do a whole strided copy or fill in one launch.

The `fused` path and `dmabench.copy` both come through here, so `bench` times what users run.
`route` splits a transfer into legs, `launcher` plans and runs one leg, and `scratch` holds the data
between two.
"""
