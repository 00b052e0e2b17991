"""Errors that are the user's to fix, and the reason for a skip."""


class InputError(ValueError):
    """A file, option or engine that cannot be used. The message is one line."""


class BackendError(RuntimeError):
    """A backend that cannot run. The message names the remedy."""


class Skip(BaseException):
    """A case that cannot run here. An engine's `except Exception` must not swallow it."""


def one_line(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
