"""Holds a ctypes struct against its C++ twin, by compiling static_asserts made from its fields."""

import ctypes
import subprocess
from pathlib import Path

KERNELS = Path(__file__).parents[2] / "kernels"


def assertions(python_type, cpp_type):
    """C++ statements that compile only if the two types agree, down to the last nested field."""
    yield f"static_assert(sizeof({cpp_type}) == {ctypes.sizeof(python_type)});"
    if issubclass(python_type, ctypes.Array):
        yield f"static_assert(std::extent_v<{cpp_type}> == {python_type._length_});"
        yield from assertions(python_type._type_, f"std::remove_extent_t<{cpp_type}>")
    elif issubclass(python_type, ctypes.Structure):
        # A leading underscore marks padding that C++ leaves implicit.
        fields = {name: kind for name, kind in python_type._fields_ if not name.startswith("_")}
        # A structured binding needs every member, even one that hides in padding.
        names = ", ".join(f"its_{name}" for name in fields)
        yield f"(void)[]({cpp_type}& whole) {{ auto& [{names}] = whole; }};"
        for name, kind in fields.items():
            offset = getattr(python_type, name).offset
            yield f"static_assert(offsetof({cpp_type}, {name}) == {offset});"
            yield from assertions(kind, f"decltype({cpp_type}::{name})")
    elif python_type(-1).value < 0:
        yield f"static_assert(std::is_integral_v<{cpp_type}> && std::is_signed_v<{cpp_type}>);"
    else:
        yield f"static_assert(std::is_unsigned_v<{cpp_type}> || std::is_pointer_v<{cpp_type}>);"


def complaints(source, structs, defines=None, constants=None, kernels=KERNELS):
    """The compiler's errors, if a struct or a constant, given by its C++ name, differs there."""
    lines = ["#include <cstddef>", "#include <type_traits>", f'#include "{source}"', "void f() {"]
    for name, python_type in structs.items():
        lines += assertions(python_type, name)
    for name, number in (constants or {}).items():
        lines.append(f"static_assert({name} == {number});")
    command = ["g++", "-std=c++17", "-fsyntax-only", "-w", f"-I{kernels}", "-x", "c++", "-"]
    command += ["-include", Path(__file__).with_name("device_names.h")]
    command += [f"-D{name}={value}" for name, value in (defines or {}).items()]
    done = subprocess.run(command, input="\n".join([*lines, "}"]), capture_output=True, text=True)
    return (done.stderr or "g++ failed") if done.returncode else ""
