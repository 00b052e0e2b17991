"""The exceptions for problems that the user can fix, and for a case that must be skipped."""


class InputError(ValueError):
    """A file, option or engine that cannot be used. The message is one line."""


class BackendError(RuntimeError):
    """A backend that cannot run. The message names the remedy."""


class Skip(BaseException):
    """A case that cannot run here. An engine's `except Exception` must not swallow it."""


def one_line(error: BaseException) -> str:
    """An exception's type and message, on one line."""
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
