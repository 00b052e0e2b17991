"""The checker, which judges whether a path did exactly what its pattern says.

`oracle` says where each chunk belongs. There are three kinds of evidence: the buffers' contents
(`memory`); the path's own record of its calls or stores (`ledger`, `audit`); and what the driver
saw (`profiler`). No code here is shared with the paths that it judges.
"""
