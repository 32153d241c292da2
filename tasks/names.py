"""What a model or a data set may be called."""

import re

from shiwake.lib.errors import UserError

NAME = r"\w[\w.-]{0,79}"


def check_name(name: str, kind: str = "model") -> None:
    if not re.fullmatch(NAME, name):
        raise UserError(
            f"{name!r} cannot name a {kind}. Use up to 80 letters, digits, dots, hyphens and underscores, "
            "starting with a letter or digit."
        )
