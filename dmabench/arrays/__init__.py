"""`dmabench.copy`, `fill` and `copy_many`: the fused kernels on the caller's own arrays.

`views` reads an array's address and layout, `rules` checks them, `plans` caches what to run for
each layout, and `operations` has the public functions.
"""
