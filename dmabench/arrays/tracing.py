"""Tells whether PyTorch is recording operators. A program that has not imported it never does."""

import sys


def _has_torch() -> bool:
    return sys.modules.get("torch") is not None


# What torch.compiler.assume_constant_result does. Otherwise torch.compile would trace all of
# sys.modules, and fail if that grew meanwhile.
vars(_has_torch)["_dynamo_marked_constant"] = True


def is_traced() -> bool:
    """Whether torch.compile, torch.jit.trace or a dispatch mode must see each write to a tensor."""
    if not _has_torch():
        return False
    import torch

    return bool(
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
    )
