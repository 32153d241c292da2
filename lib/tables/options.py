"""How to read a table."""

from shiwake.lib.settings import Settings

KEEP = "keep:"  # before the name of a kept column, in the rows that were read
SPLIT = f"{KEEP}split"


class ReadOptions(Settings):
    text: str = "text"
    label: str = "label"
    """One column, or several with commas between them when each column is a label."""
    id: str | None = None
    keep: tuple[str, ...] = ()
    label_sep: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @property
    def label_columns(self) -> list[str]:
        return [name.strip() for name in self.label.split(",") if name.strip()] or [self.label]
