"""The manual's code blocks. `python -m tests.manual` writes the reference from the commands' help."""

import re
from pathlib import Path

import typer

from shiwake.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = ROOT / "docs" / "commands.md"
OPENING = """# Commands

`shiwake COMMAND --help` says the same. Results go to standard output, and bars and notices to standard error.
A mistake exits with 1 and its remedy, or with 2 if it is in the command line itself; Ctrl-C exits with 130.
`--verbose` shows the libraries' own log lines, and `--version` the version. [Settings](settings.md) has the
keys of `--config`, and the variables.
"""


def blocks(page):
    """Each block's language and content."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def commands(group=None, prefix="shiwake"):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def table(parameters):
    def row(each):
        name = each.opts[0] if each.param_type_name == "option" else each.name.upper()
        usual = each.show_default if isinstance(each.show_default, str) else each.default
        default = "required" if each.required else "" if usual is None or usual is False else usual
        return f"| `{name}` | {default} | {each.help or ''} |\n"

    return "\n| | Default | Means |\n|---|---|---|\n" + "".join(map(row, parameters)) if parameters else ""


def reference():
    parts, reading = [OPENING], {}
    for name, command in commands():
        shared = {each.opts[0]: each for each in command.params if each.rich_help_panel == "Reading"}
        reading |= shared
        parts += [f"\n## `{name}`\n\n{command.help}\n"]
        parts += [table([each for each in command.params if each.opts[0] not in shared])]
        parts += [f"\n[Reading](#reading): {', '.join(f'`{flag}`' for flag in shared)}.\n" * bool(shared)]
    return "".join(
        [*parts, "\n## Reading\n\n[Data](data.md) has the formats.\n", table(list(reading.values()))]
    )


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
