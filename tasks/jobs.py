"""Runs a function as a Ray job, and passes on what it tells.

The job's driver is a process of its own: a child of this one, or one that the Jobs API starts when
RAY_ADDRESS is an http address. Either way it reads its call from a work folder and writes its outcome there.
"""

import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from shlex import quote
from typing import Any

from shiwake.lib import progress
from shiwake.lib.collecting import collect_seldom
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Event, listening, tell
from shiwake.tasks.cluster import connected
from shiwake.tasks.step import flow_run_id
from shiwake.tasks.storage import read_bytes, store, write_bytes
from shiwake.tasks.work import scratch

_logger = logging.getLogger(__name__)
_EVENT = "shiwake-event "
_REQUEST_TIMEOUT_S, _STOP_TIMEOUT_S, _POLL_S = 120, 30, 0.5
SILENCE_S = 300  # after which a submitted job takes its caller for dead


def run_job(function: str, *args: Any) -> Any:
    """Calls "module:function" with Ray connected. The job ends when this call does, however that happens."""
    address = os.environ.get("RAY_ADDRESS", "")
    if address.startswith("ray://"):
        raise UserError(
            "A ray:// connection loses its work when it drops. Set RAY_ADDRESS to http://HEAD:8265."
        )
    with scratch() as folder:
        store(folder).create(f"{folder}/call", pickle.dumps((function, args, Path.cwd())))
        last: deque[str] = deque(maxlen=30)
        with closing(_submitted(folder, address) if "://" in address else _spawned(folder)) as lines:
            for line in lines:
                _, is_event, rest = line.partition(_EVENT)
                if is_event:
                    (kind, fields), _ = json.JSONDecoder().raw_decode(rest)
                    tell(getattr(progress, kind)(**fields))
                else:
                    last.append(line.rstrip())
                    _logger.info(line.rstrip())
        if store(folder).stat(f"{folder}/outcome") is None:
            raise UserError(
                "The Ray job ended with no result. On a cluster, SHIWAKE_WORK must name an s3:// URI or a "
                "folder that every node can reach. The job's last lines:\n" + "\n".join(last)
            )
        error, result = pickle.loads(read_bytes(f"{folder}/outcome"))
    if error:
        raise error
    return result


def _spawned(folder: str) -> Generator[str]:
    command = [sys.executable, "-m", __name__, folder]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # In a session of its own, so that Ctrl-C does not reach Ray's processes before the driver stops them.
    driver = subprocess.Popen(command, encoding="utf-8", errors="replace", start_new_session=True, **pipes)
    try:
        yield from driver.stdout or ()
    finally:
        try:
            driver.communicate(timeout=_STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            driver.kill()


def _submitted(folder: str, address: str) -> Generator[str]:
    jobs, job = _jobs_api(address), f"{_prefix(flow_run_id() or 'direct')}{Path(folder).name}"
    has_ended, n_read, heard = False, 0, time.monotonic()
    try:
        with _heartbeat(folder):
            jobs.submit_job(entrypoint=f"python -m {__name__} {quote(folder)} {SILENCE_S}", submission_id=job)
            while not has_ended:
                time.sleep(_POLL_S)
                try:
                    is_terminal, log = jobs.get_job_status(job).is_terminal(), jobs.get_job_logs(job)
                except (OSError, RuntimeError) as error:  # the job goes on while the dashboard is away
                    if time.monotonic() - heard < SILENCE_S:
                        continue
                    raise UserError(f"Lost Ray at {address}: {error}. Run the command again.") from None
                has_ended, heard = is_terminal, time.monotonic()
                lines = log.split("\n")[: None if has_ended else -1]
                yield from lines[n_read:]
                n_read = len(lines)
    finally:
        _stop(jobs, job)


def stop_jobs(flow: Any, flow_run: Any, state: Any) -> None:
    """A hook of a flow. It may run in another process than the flow, and so goes by the flow run's id."""
    if (address := os.environ.get("RAY_ADDRESS", "")).startswith("http"):
        jobs = _jobs_api(address)
        for job in jobs.list_jobs():
            if (job.submission_id or "").startswith(_prefix(flow_run.id)):
                _stop(jobs, job.submission_id)


def hooks(*on_fault: Any) -> dict[str, Any]:
    """For a flow that starts jobs. on_fault are further hooks for a run that fails or crashes."""
    return {"on_cancellation": [stop_jobs]} | {
        x: [*on_fault, stop_jobs] for x in ("on_crashed", "on_failure")
    }


def _jobs_api(address: str) -> Any:
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, *args: Any, **kwargs: Any) -> Any:  # Ray's own would wait for ever
            kwargs.setdefault("timeout", _REQUEST_TIMEOUT_S)
            return super()._do_request(*args, **kwargs)

    try:
        return Client(address)
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"Cannot reach Ray at {address}: {error} Check RAY_ADDRESS and RAY_AUTH_TOKEN."
        ) from None


def _prefix(caller: object) -> str:
    return f"shiwake-{caller}-"


def _stop(jobs: Any, job: str) -> None:
    deadline = time.monotonic() + _STOP_TIMEOUT_S
    with suppress(OSError, RuntimeError):
        while jobs.stop_job(job) and time.monotonic() < deadline:  # it only asks, and is False once done
            time.sleep(_POLL_S)


@contextmanager
def _heartbeat(folder: str) -> Iterator[None]:
    """Rewrites a file that the driver watches: a caller that is killed outright can stop nothing."""
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(SILENCE_S / 10):
            with suppress(UserError, OSError):
                write_bytes(f"{folder}/alive", str(time.time()).encode())

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _outlive_caller(folder: str, silence_s: float | None) -> None:
    """Returns when the caller is gone."""
    if silence_s is None:
        os.read(0, 1)  # returns when the parent closes the pipe, or dies
        return
    last, heard = None, time.monotonic()
    while time.monotonic() - heard < silence_s:
        time.sleep(silence_s / 10)
        with suppress(UserError, OSError):
            if (beat := store(folder).stat(f"{folder}/alive")) != last:
                last, heard = beat, time.monotonic()


def _drive(folder: str, silence_s: float | None) -> None:
    def stop_with_caller() -> None:
        _outlive_caller(folder, silence_s)
        os.kill(os.getpid(), signal.SIGTERM)

    def pass_on(event: Event) -> None:
        with suppress(OSError):
            print(f"{_EVENT}{json.dumps([type(event).__name__, asdict(event)])}\n", end="", flush=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=stop_with_caller, daemon=True).start()
    outcome: tuple[Exception | None, Any]
    with listening(pass_on):
        tell(progress.Advance("Starting Ray", 0, 1))
        with connected():
            tell(progress.Advance("Starting Ray", 1, 1))
            try:
                function, args, cwd = pickle.loads(read_bytes(f"{folder}/call"))
                with suppress(OSError):  # another machine may have no such folder
                    os.chdir(cwd)
                outcome = None, resolve_name(function)(*args)
            except UserError as error:
                outcome = UserError(str(error)), None
            except Exception:
                outcome = RuntimeError(f"The Ray job failed:\n{traceback.format_exc()}"), None
            store(folder).create(f"{folder}/outcome", pickle.dumps(outcome))


if __name__ == "__main__":
    collect_seldom()
    _drive(sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else None)
