"""Tells whether PyTorch is recording operators, without importing it."""

import sys


def is_traced() -> bool:
    """Whether torch.compile, torch.jit.trace or a dispatch mode must see each write to a tensor."""
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    try:
        return bool(
            torch.compiler.is_dynamo_compiling()
            or torch._C._len_torch_dispatch_stack()
            or torch._C._is_tracing()
        )
    except AttributeError:  # another thread is still importing it
        return False
