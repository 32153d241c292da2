"""What a new version takes over from the earlier ones."""

from contextlib import suppress

from shiwake.lib.errors import UserError
from shiwake.tasks.registry import CHAMPION, aliases_of, find_version, open_version, versions_of


def earlier_roles(name: str) -> dict[str, str]:
    """Each text's role in the champion or, failing that, in the latest version."""
    roles: dict[str, str] = {}
    if versions := versions_of(name):
        for number in list(versions)[-1], aliases_of(name).get(CHAMPION):
            if number in versions:
                with suppress(UserError):  # a damaged version must not stand in the way of a new one
                    roles |= open_version(versions[number]).rows.roles
    return roles


def is_on_traffic(name: str) -> bool:
    """Whether the champion's threshold is set on real traffic, as its successor's then is."""
    with suppress(UserError):  # there is none, or it is damaged
        return bool(open_version(find_version(name)).config.on_traffic)
    return False
