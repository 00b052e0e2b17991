"""The one launcher of the fused kernels, for the fused path and for `dmabench.copy` alike."""
