"""`dmabench.copy`, `fill` and `copy_many`: the fused kernels on the caller's own arrays.

`operations` has the public functions. Each takes one of three routes:

| route      | for                                                                    |
| ---------- | ---------------------------------------------------------------------- |
| `direct`   | arrays that are just bytes in memory                                   |
| `pytorch`  | tensors that are more than that, such as those that autograd tracks    |
| `compiled` | a call that torch.compile is tracing                                   |

On the direct route, `readers` finds an array's address and layout, `rules` checks them, and `plans`
caches what to run for each layout. A call with indices has `indexed`, `indexed_plans` and
`pytorch_indexed` instead. Modules that import PyTorch are loaded only once it is in use.
"""
