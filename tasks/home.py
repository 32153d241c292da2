"""The state folder."""

import os
from pathlib import Path

from shiwake.lib.errors import UserError

FORMAT = 1  # of the folder's layout. A later one names its number in the file `format`.


def home(*parts: str) -> Path:
    """A folder under SHIWAKE_HOME, made if need be. The state holds users' texts, so it is private."""
    root = Path(os.environ.get("SHIWAKE_HOME") or "~/.shiwake").expanduser().resolve()
    if (root / "format").is_file() and (found := (root / "format").read_text().strip()) != str(FORMAT):
        raise UserError(f"{root} has format {found[:20]}, and this release reads {FORMAT}. Upgrade shiwake.")
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    root.joinpath(*parts[:1]).mkdir(mode=0o700, exist_ok=True)  # the user may have made root
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
