"""Plans for the fused kernels: choice.py picks a family, and each family has a module."""
