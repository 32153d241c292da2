"""MLflow's server, for its owner alone. Loopback is open to every user, and the artifacts hold texts."""

import os
import socket
import sys
from pathlib import Path
from typing import Any

_ESTABLISHED = "01"  # a socket that was closed is listed as root's


def create_app() -> Any:
    """`mlflow server --app-name shiwake` finds this through an entry point."""
    from mlflow.server.fastapi_app import app
    from starlette.responses import PlainTextResponse

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        is_checked = scope["type"] != "lifespan" and sys.platform == "linux"
        if is_checked and user_at(scope["client"], scope["server"]) not in (0, os.getuid()):
            await PlainTextResponse("This MLflow is for the user who started it.", 403)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guarded


def user_at(client: tuple[str, int], server: tuple[str, int]) -> int | None:
    """Whose process holds the client's end of a connection within this machine, by Linux's own tables."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (client, server)
    ]
    for table in Path("/proc/net").glob("tcp*"):  # in tcp6, an IPv4 address ends a longer one
        for line in table.read_text().splitlines()[1:]:
            _, near, far, state, _, _, _, user, *_ = line.split()
            if state == _ESTABLISHED and all(map(_is_address, (near, far), ends, strict=True)):
                return int(user)
    return None


def _is_address(listed: str, ipv4: str) -> bool:
    return listed in (ipv4, f"{0:016}{int.from_bytes(bytes([0, 0, 255, 255]), sys.byteorder):08X}{ipv4}")
