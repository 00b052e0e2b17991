"""The struct of kernels/gate.cu, as Python packs it."""

from dmabench.c_struct import U64, CStruct, Pointer


class GateArguments(CStruct):
    """The address of the flag that opens the gate, and how often to poll it before giving up."""

    _fields_ = (("open", Pointer), ("max_polls", U64))
