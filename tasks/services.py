"""What `shiwake up` leaves running on this machine, and `shiwake down` stops by its process ids."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock
from pydantic import BaseModel

from shiwake.lib.errors import UserError
from shiwake.lib.progress import Advance, tell
from shiwake.tasks.cluster import head_environment, temporary_folder
from shiwake.tasks.home import home
from shiwake.tasks.processes import is_alive, stop
from shiwake.tasks.servers import HOST, check_port, start, start_mlflow, wait_until, wait_until_up
from shiwake.tasks.storage import Disk, absolute, write_bytes

POOL = "shiwake"
VARIABLES = {"prefect": "PREFECT_API_URL", "mlflow": "MLFLOW_TRACKING_URI", "ray": "RAY_ADDRESS"}
_HEALTH = {"prefect": "/api/health", "mlflow": "/health", "ray": "/api/gcs_healthz"}


class Service(BaseModel, frozen=True):
    pid: int
    born: float  # seconds after boot, which tells it from a later process with the same id
    address: str


def running() -> dict[str, Service]:
    found = {}
    for path in sorted(home("services").glob("*.json")):
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            service = Service.model_validate_json(path.read_bytes())
            if is_alive(process := psutil.Process(service.pid)) and abs(_born(process) - service.born) < 0.05:
                found[path.stem] = service
    return found


def prefect_password() -> str:
    Disk().create(str(password_file()), f"shiwake:{secrets.token_hex(16)}".encode())
    return password_file().read_text()


def password_file() -> Path:
    return home("services") / "prefect-password"


def start_all(ports: Mapping[str, int]) -> dict[str, str]:
    """Each server's address. One that is up, or that its usual variable names, is not started."""
    with FileLock(home("services") / "lock"):
        up = running()
        addresses = {name: os.environ.get(variable, "") for name, variable in VARIABLES.items()}
        if not addresses["mlflow"].startswith("http"):  # a database still needs a server for its UI
            addresses["mlflow"] = ""
        addresses |= {name: service.address for name, service in up.items() if name in VARIABLES}
        missing = {name: ports[name] for name, address in addresses.items() if not address}
        if len(set(missing.values())) < len(missing):
            raise UserError("Two servers were given the same port. Give each its own.")
        for name, port in missing.items():
            check_port(port, f"--{name}-port")
            addresses[name] = f"http://{HOST}:{port}"
        if missing and "worker" in up:  # it would go on calling the old addresses
            _stop("worker", up.pop("worker"))
        started: dict[str, subprocess.Popen[bytes]] = {}
        try:
            for name, port in missing.items():
                started[name] = _record(name, _STARTERS[name](port), addresses[name])
            for i, name in enumerate(missing):
                tell(Advance("Starting", i, len(missing) + 1))
                wait_until_up(name, started[name], addresses[name] + _HEALTH[name])
            if "worker" not in up:
                tell(Advance("Starting", len(missing), len(missing) + 1))
                started["worker"] = _record("worker", _start_worker(), "")
                wait_until("worker", started["worker"], _worker_is_polling)
        except BaseException:
            for process in started.values():
                stop(process.pid)
            raise
    return addresses


def stop_all() -> list[str]:
    """The worker first, so that it can still report the runs that it leaves."""
    with FileLock(home("services") / "lock"):
        up = running()
        names: list[str] = [name for name in ("worker", "ray", "prefect", "mlflow") if name in up]
        for name in names:
            _stop(name, up[name])
        _forget_ray()
    return names


def _born(process: psutil.Process) -> float:
    return float(process.create_time() - psutil.boot_time())


def _record(name: str, process: subprocess.Popen[bytes], address: str) -> subprocess.Popen[bytes]:
    service = Service(pid=process.pid, born=_born(psutil.Process(process.pid)), address=address)
    write_bytes(f"{home('services').as_posix()}/{name}.json", service.model_dump_json().encode())
    return process


def _stop(name: str, service: Service) -> None:
    stop(service.pid)
    (home("services") / f"{name}.json").unlink()


def _environment() -> dict[str, str]:
    """The services have another working directory, and start jobs with the `python` that they find."""
    places = {
        name: absolute(os.environ[name]) for name in ("SHIWAKE_WORK", "SHIWAKE_DATASETS") if os.getenv(name)
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    return places | {"SHIWAKE_HOME": str(home()), "PATH": path, "PREFECT_LOGGING_LEVEL": "INFO"}


def _start_prefect(port: int) -> subprocess.Popen[bytes]:
    from shiwake.tasks.orchestrator import server_settings

    settings = server_settings(prefect_password()) | {
        "PREFECT_API_URL": f"http://{HOST}:{port}/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": home("prefect", "ui"),  # by default, inside the package
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": False,
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", HOST, "--port", str(port)]
    return start("prefect", command, _environment() | {name: str(value) for name, value in settings.items()})


def _start_ray(port: int) -> subprocess.Popen[bytes]:
    """Its other ports are any that are free, since a job on this machine may have a Ray of its own."""
    _forget_ray()
    _ray_link().symlink_to(temporary := temporary_folder())
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"]
    command += [f"--dashboard-port={port}", f"--dashboard-host={HOST}", f"--temp-dir={temporary}"]
    with socket.create_server((HOST, 0)) as free:  # for Ray Client, which takes no 0 and cannot be left out
        command += [f"--ray-client-server-port={free.getsockname()[1]}"]
    command += ["--port=0", "--dashboard-agent-listen-port=0"]
    return start("ray", command, _environment() | head_environment() | {"RAY_TMPDIR": temporary})


def _ray_link() -> Path:
    return home("logs") / "ray"


def _forget_ray() -> None:
    if _ray_link().is_symlink():
        shutil.rmtree(_ray_link().readlink(), ignore_errors=True)
        _ray_link().unlink()


_STARTERS = {"prefect": _start_prefect, "mlflow": start_mlflow, "ray": _start_ray}


def _start_worker() -> subprocess.Popen[bytes]:
    """Flows write to MLflow's store directly, as the commands do: its server is only for the UI."""
    up, environment = running(), _environment() | {"PREFECT_HOME": str(home("prefect"))}
    environment["AWS_MAX_ATTEMPTS"] = os.environ.get("AWS_MAX_ATTEMPTS", "12")  # nobody is waiting
    if "prefect" in up:
        environment["PREFECT_API_URL"] = f"{up['prefect'].address}/api"
        environment["PREFECT_API_AUTH_STRING"] = prefect_password()
    if "ray" in up:
        environment["RAY_ADDRESS"] = up["ray"].address
        environment["RAY_AUTH_TOKEN_PATH"] = head_environment()["RAY_AUTH_TOKEN_PATH"]
        environment["RAY_AUTH_MODE"] = os.environ.get("RAY_AUTH_MODE", "token")
    command = [sys.executable, "-m", "prefect", "worker", "start", "--pool", POOL, "--type", "process"]
    return start("worker", [*command, "--install-policy", "never"], environment)


def _worker_is_polling() -> bool:
    return b"started!" in (home("logs") / "worker.log").read_bytes()
