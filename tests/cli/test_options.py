"""Every option of the first release is still there with its default, and the help is whole."""

import pytest
import typer
from typer.testing import CliRunner

from dmabench.cli import app

COMMANDS = typer.main.get_command(app).commands
# An option with a value has = and its default; one that can be repeated ends in three dots.
RELEASE = {
    "check": """
        --backend= --device= --path=... --only=... --timeout=60 --stall-seconds=3
        --max-chunks=5000000 --full --ordering --neighbours --inject= --no-skips --profiler
        --wrap= --json= --junit= --shrink --save-to=dmabench-failures
    """,
    "bench": """
        --backend= --device= --path=... --only=... --timeout=60 --stall-seconds=3
        --max-chunks=5000000 --full --inject= --no-skips --profiler --wrap= --json= --junit=
        --sweep --rounds=1
    """,
    "trace": """
        --only=... --backend= --device= --no-skips --json= --junit=
    """,
    "fuzz": """
        --seed= --count=500 --backend= --device= --path=... --only=... --timeout=60
        --stall-seconds=3 --max-chunks=5000000 --full --ordering --neighbours --inject= --no-skips
        --profiler --wrap= --json= --junit= --save-to=dmabench-failures
    """,
    "selftest": """
        --backend= --device= --path=... --only=... --timeout=60 --stall-seconds=3 --no-skips
        --profiler --wrap= --json= --junit=
    """,
    "soak": """
        --duration= --threads=1 --streams=1 --devices= --seed= --rounds= --first-round=0
        --backend= --device= --path=... --only=... --ordering --timeout=60 --stall-seconds=3
        --max-chunks=2000 --full --inject= --inject-every=1 --no-skips --profiler --wrap= --json=
        --junit=
    """,
    "devices": """
        --devices=all --device= --backend= --path=... --only=... --timeout=60 --stall-seconds=3
        --max-chunks=5000000 --full --inject= --no-skips --profiler --wrap= --json= --junit=
    """,
    "compare": """
        --threshold=5% --results=results --path=... --only=... --markdown= --json= --junit=
    """,
    "fleet": """
        --expect= --threshold=10% --json= --junit=
    """,
    "report": """
        --output/-o= --results= --expect=
    """,
    "explain": """
        --only=...
    """,
    "doctor": """
        --backend= --device= --timeout=30 --json=
    """,
}


def spelled(option):
    names = "/".join(option.opts)
    if option.is_flag:
        assert option.default is False
        return names
    default = "" if option.default is None else option.default
    return f"{names}={default}{'...' if option.multiple else ''}"


def help_of(*words):
    finished = CliRunner().invoke(app, [*words, "--help"])
    assert finished.exit_code == 0
    return " ".join(finished.output.split())


@pytest.mark.parametrize("name", RELEASE)
def test_the_options_of_the_release_are_kept(name):
    options = [one for one in COMMANDS[name].params if one.param_type_name == "option"]
    assert set(RELEASE[name].split()) <= set(map(spelled, options))


def test_the_list_of_commands_has_each_summary_whole():
    listing = help_of()
    for name, command in COMMANDS.items():
        summary = command.help.partition("\n")[0]
        assert summary.endswith(".") and f"{name} {summary}" in listing


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_every_parameter_and_shows_no_python_type(name):
    assert all(one.help for one in COMMANDS[name].params if not one.hidden)
    assert "<" not in help_of(name).replace("<=", "")


@pytest.mark.parametrize("name", ["check", "fuzz", "bench", "soak", "devices"])
def test_help_names_the_default_paths(name):
    assert "By default naive and fused." in help_of(name)
