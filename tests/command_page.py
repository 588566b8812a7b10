"""The manual's table of commands. `python -m tests.command_page` writes it again."""

import re

import typer.main

from farm.ui.cli import app
from tests.command import ROOT

PAGE = ROOT / "docs/commands.md"

_HEAD = "| Command | Does |\n|---|---|\n"


def rows(command, name=""):
    if hasattr(command, "commands"):
        for own, below in command.commands.items():
            yield from rows(below, f"{name} {own}".strip())
        return
    usage = [name]
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            word = parameter.metavar or parameter.name.upper()
            usage.append(word if parameter.required else f"[{word}]")
        elif parameter.required:
            usage.append(f"{parameter.opts[0]} {'PATH' if parameter.name == 'out' else '…'}")
    summary = command.help.partition("\n")[0]
    yield f"| `{' '.join(usage)}` | {summary} |\n"


def page():
    table = _HEAD + "".join(rows(typer.main.get_command(app)))
    return re.sub(rf"{re.escape(_HEAD)}(\|.*\n)*", lambda _: table, PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
