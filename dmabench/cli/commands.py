"""Makes a function into a command, with its shared options and its help."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand


def register(app: typer.Typer, function: Callable[..., None]) -> None:
    """Adds a command. Its docstring's first line stands whole in the list of commands."""
    summary = inspect.cleandoc(function.__doc__ or "").partition("\n")[0]
    app.command(cls=_Command, short_help=summary)(_with_shared_options(function))


def _with_shared_options(function: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of the parameter `shared`, a dataclass, in place of that parameter."""
    own = dict(inspect.signature(function).parameters)
    if "shared" not in own:
        return function
    group = own.pop("shared").annotation
    shared = inspect.signature(group).parameters

    @functools.wraps(function)
    def command(**values: Any) -> None:
        options = group(**{name: values.pop(name) for name in shared})
        function(shared=options, **values)

    parameters = [*own.values(), *shared.values()]
    vars(command)["__signature__"] = inspect.Signature(
        [one.replace(kind=inspect.Parameter.KEYWORD_ONLY) for one in parameters]
    )
    command.__annotations__ = {one.name: one.annotation for one in parameters}
    return command


class _Command(TyperCommand):
    """A command whose help names an argument by its metavar. Typer would add its Python type."""

    def _arguments(self) -> list[Any]:
        return [one for one in self.params if one.param_type_name == "argument"]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(one.metavar for one in self._arguments())]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        options = (one for one in self.get_params(ctx) if one.param_type_name == "option")
        sections = {
            "Arguments": [(one.metavar, one.help) for one in self._arguments()],
            "Options": [row for one in options if (row := one.get_help_record(ctx))],
        }
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
