"""The base of every struct that Python shares with C++.

Each has the field names of its C++ twin, and is built by keyword. Fields that are not given are
zero. `bytes(struct)` packs one, and `from_buffer_copy` unpacks it. The tests compile each layout
against the C++ source.
"""

import ctypes
from typing import TYPE_CHECKING, Any

U8, U16, U32, U64 = ctypes.c_uint8, ctypes.c_uint16, ctypes.c_uint32, ctypes.c_uint64
I64 = ctypes.c_int64
Pointer = U64  # c_void_p would read a null pointer as None

if TYPE_CHECKING:
    CStruct = ctypes.Structure
else:

    class _WithSlots(type(ctypes.Structure)):
        @classmethod
        def __prepare__(cls, name: str, bases: tuple[type, ...]) -> dict[str, Any]:
            return {"__slots__": ()}

    class CStruct(ctypes.Structure, metaclass=_WithSlots):
        """A C struct that refuses a misspelt field, which plain ctypes would silently accept."""
