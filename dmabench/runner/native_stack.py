"""Makes readable the native stack that native/process.cpp writes at a crash or a hang."""

import re
from itertools import takewhile
from pathlib import PurePath

_NATIVE_STACK = re.compile(r"^(Native stack .*\n)((?:.+\n?)*)", re.MULTILINE)
# As backtrace_symbols_fd has it: /usr/lib/libc.so.6(abort+0xd3)[0x7f3a1c02647f]
_FRAME = re.compile(r"(.+)\(([^()+]*)([+-]0x[0-9a-f]+)\) ?\[0x[0-9a-f]+\]")
_INTERPRETER_LOOP = "_PyEval_EvalFrame"  # from there on, Python's own stack says more


def has_whole_native_stack(stack: str) -> bool:
    """Whether the worker has finished writing it. An empty line ends it."""
    native = _NATIVE_STACK.search(stack)
    return native is not None and stack.startswith("\n", native.end())


def with_readable_frames(stack: str) -> tuple[str, list[str]]:
    """The stacks with the native one tidied, and its frames from the innermost."""
    if not (native := _NATIVE_STACK.search(stack)):
        return stack, []
    innermost, *callers = [*map(_readable, native[2].splitlines())] or ["unknown"]
    frames = [innermost, *takewhile(lambda frame: _INTERPRETER_LOOP not in frame, callers)]
    return stack.replace(native[0], native[1] + "".join(f"  {one}\n" for one in frames)), frames


def _readable(line: str) -> str:
    """A function that is not exported is given as its offset in the file, which addr2line takes."""
    if not (frame := _FRAME.fullmatch(line)):
        return line
    file, function, offset = PurePath(frame[1]).name, frame[2], frame[3]
    return f"{function}{offset} in {file}" if function else f"{file}{offset}"
