"""The options of every command that reads a table."""

from typing import Annotated

import typer

PANEL = "Reading"

Text = Annotated[str, typer.Option("--text", help="The column of texts.", rich_help_panel=PANEL)]
Label = Annotated[
    str,
    typer.Option(
        "--label", help="The column of labels, or a,b,c when each column is a label.", rich_help_panel=PANEL
    ),
]
Id = Annotated[str | None, typer.Option("--id", help="The column of ids.", rich_help_panel=PANEL)]
Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", help="A further column to carry along. Repeat for more.", rich_help_panel=PANEL),
]
LabelSep = Annotated[
    str | None,
    typer.Option("--label-sep", help="What stands between several labels in a cell.", rich_help_panel=PANEL),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding", help="Needed unless the file is UTF-8, UTF-16 or cp932.", rich_help_panel=PANEL
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option("--sheet", help="The workbook's sheet, if several have the columns.", rich_help_panel=PANEL),
]
