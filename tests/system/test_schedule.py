"""`up`, `deploy` and `down`: a real Prefect server and worker, Ray, MLflow on Postgres, and S3."""

import json
import os
import queue
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from datetime import UTC
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import pandas as pd
import psutil
import pytest

import shiwake
from shiwake.tasks import services
from shiwake.tasks.storage import read_bytes, store, write_bytes
from shiwake.tasks.tracking import client
from tests import tiny
from tests.commands import shell, write_labelled
from tests.system.browser import browser_page, submit
from tests.system.processes import free_ports, started_with, until
from tests.system.ray_cluster import TOKEN

ENDED = "COMPLETED", "FAILED", "CRASHED", "CANCELLED"


def said(*arguments, **options):
    ended = shell(*arguments, env=os.environ | {"COLUMNS": "200"}, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


class Patient(httpx.HTTPTransport):
    """Prefect answers 503 while its SQLite file is locked. Its own client then asks again too."""

    def handle_request(self, request):
        for _ in range(20):
            if (answer := super().handle_request(request)).status_code != 503:
                break
            answer.read()
            time.sleep(0.5)
        return answer


def as_a_background_job():
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@pytest.fixture(scope="module")
def webhook():
    posts = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{server.server_port}/hook", next=lambda: posts.get(timeout=90)
        )
        server.shutdown()


@pytest.fixture(scope="module")
def system(tmp_path_factory, s3_server, mlflow_server):
    home, bucket, ports = tmp_path_factory.mktemp("up"), s3_server.new_bucket(), free_ports(2)
    environment = s3_server.environment | {
        "SHIWAKE_HOME": str(home),
        "SHIWAKE_DATASETS": f"{bucket}/datasets",
        "MLFLOW_TRACKING_URI": mlflow_server.uri,
        "RAY_AUTH_TOKEN": TOKEN,
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2",
        "PREFECT_WORKER_QUERY_SECONDS": "2",
    }
    with patch.dict(os.environ, environment):
        printed = said(
            "up", "--prefect-port", ports[0], "--ray-port", ports[1], preexec_fn=as_a_background_job
        )
        password = services.prefect_password()
    address = f"http://127.0.0.1:{ports[0]}"
    try:
        auth, patient = tuple(password.split(":")), Patient(limits=httpx.Limits(max_keepalive_connections=0))
        with httpx.Client(base_url=f"{address}/api", auth=auth, timeout=60, transport=patient) as api:
            yield SimpleNamespace(**locals())
    finally:
        with patch.dict(os.environ, environment):
            said("down")
    assert started_with(home) == []
    assert "stopped!" in (home / "logs" / "worker.log").read_text()  # and so it was not killed


@pytest.fixture(autouse=True)
def state_folder(system):
    with patch.dict(os.environ, system.environment):
        yield system.home
    sys.modules["mlflow"].set_tracking_uri(None)


def deliver(system, name, data, folder):
    write_bytes(f"{system.bucket}/{name}", write_labelled(folder / "delivery.csv", data).read_bytes())


def deployment(system, name):
    return system.api.get(f"/deployments/name/{name}").raise_for_status().json()


def runs_of(system, name, *states):
    only = {
        "deployments": {"id": {"any_": [deployment(system, name)["id"]]}},
        "sort": "EXPECTED_START_TIME_ASC",
    }
    found = system.api.post(
        "/flow_runs/filter", json=only | {"flow_runs": {"state": {"type": {"any_": states}}}}
    )
    return found.raise_for_status().json()


def ending(system, run_id):
    def state():
        return system.api.get(f"/flow_runs/{run_id}").json()["state"]

    until(lambda: state()["type"] in ENDED, 400)
    return state()


def run_now(system, name, expected="COMPLETED"):
    run = system.api.post(f"/deployments/{deployment(system, name)['id']}/create_flow_run", json={}).json()
    state = ending(system, run["id"])
    assert state["type"] == expected, state["message"]
    return run["id"]


def test_up_listens_on_loopback_alone_asks_for_a_password_and_starts_nothing_twice(system):
    assert system.address in system.printed
    assert f"{system.mlflow_server.uri} (from MLFLOW_TRACKING_URI)" in system.printed
    listening = [
        c.laddr.ip for p in started_with(system.home) for c in p.net_connections() if c.status == "LISTEN"
    ]
    assert set(listening) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert httpx.post(f"{system.address}/api/flows/filter").status_code == 401
    assert httpx.get(f"http://127.0.0.1:{system.ports[1]}/api/jobs/").status_code == 401
    before = services.running()
    assert said("up") == system.printed
    assert services.running() == before


def test_a_port_in_use_is_named_and_down_stops_no_stranger(tmp_path, monkeypatch):
    monkeypatch.setenv("SHIWAKE_HOME", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refusal = shell("up", "--prefect-port", free_ports(1)[0], "--ray-port", port).stderr
    assert f"Cannot listen on port {port}: Address already in use. Give another --ray-port." in refusal
    assert started_with(tmp_path) == []
    with subprocess.Popen(["sleep", "600"]) as heir:  # as after a reboot, it has a service's old id
        (tmp_path / "services" / "ray.json").write_text(
            json.dumps({"pid": heir.pid, "born": 1, "address": ""})
        )
        assert "Nothing" in said("down")
        assert psutil.Process(heir.pid).status() != psutil.STATUS_ZOMBIE
        heir.kill()


def test_a_schedule_retrains_promotes_refuses_and_tells(system, webhook, tmp_path, tiny_encoder):
    from ray.job_submission import JobSubmissionClient

    deliver(system, "labelled/1.csv", tiny.labelled(70), tmp_path)
    said("ingest", f"{system.bucket}/labelled", "--name", "enquiries")
    (tmp_path / "tiny.yaml").write_text(f"encoder: {tiny_encoder}")
    deploy = "deploy", "enquiries", "--name", "support", "--timezone", "Asia/Tokyo", "--webhook", webhook.url
    deploy += "--ingest-cron", "0 0 29 2 *"
    said(*deploy, "--cron", "* * * * * */15", "--config", tmp_path / "tiny.yaml")
    first = until(lambda: runs_of(system, "retrain/support", "RUNNING", "COMPLETED", "FAILED"))[0]
    assert first["auto_scheduled"]
    assert until(lambda: runs_of(system, "retrain/support", "CANCELLED"))  # it was due while the first ran

    table = said(*deploy, "--cron", "0 3 * * MON")
    assert re.search(r"retrain/support .* Mon \S+ 03:00 Asia/Tokyo +Sun 18:00", table)
    assert ending(system, first["id"])["type"] == "COMPLETED"

    def coming():
        runs = runs_of(system, "retrain/support", "SCHEDULED", "PENDING", "RUNNING")
        return {f"{pd.Timestamp(run['expected_start_time']).astimezone(UTC):%a %H:%M}" for run in runs}

    until(lambda: coming() == {"Sun 18:00"})
    assert shiwake.load("support").version == "1"
    with patch.dict(os.environ, RAY_AUTH_MODE="token"):
        (job,) = JobSubmissionClient(f"http://127.0.0.1:{system.ports[1]}").list_jobs()[-1:]
    assert first["id"] in job.submission_id
    assert any(file.uri.endswith("model.json") for file in store("s3://").walk(system.mlflow_server.bucket))

    deliver(system, "labelled/2.csv", tiny.labelled(20, seed=1), tmp_path)
    run_now(system, "retrain/support")
    assert (shiwake.load("support").version, len(shiwake.load("support").rows.texts)) == ("2", 270)

    deliver(system, "labelled/3.csv", tiny.scrambled(300, seed=2), tmp_path)
    refused = run_now(system, "retrain/support")
    assert shiwake.load("support").version == "2"
    post = webhook.next()
    assert (post["event"], post["subject"]) == ("shiwake.alert.retrain-refused", "support")
    assert "support/3, trained on enquiries/3, was refused: it is measurably worse" in post["text"]
    artifact = system.api.get("/artifacts/retrain-support/latest").json()
    assert (artifact["flow_run_id"], "measurably worse" in artifact["data"]) == (refused, True)
    assert (
        "measurably worse"
        in client().get_run(client().get_model_version("support", "3").run_id).data.tags["gate"]
    )

    said("models", "rollback", "support")
    assert shiwake.load("support").version == "1"

    write_bytes(f"{system.bucket}/labelled/4.parquet", b"damaged")
    run_now(system, "retrain/support", "FAILED")
    post = webhook.next()
    assert (post["event"], "4.parquet" in post["text"]) == ("shiwake.alert.retrain-failed", True)
    logs = "".join(path.read_text() for path in (system.home / "logs").glob("*.log"))
    assert not [text for text in shiwake.load("support/3").rows.texts if text[:25] in logs]


def test_each_nights_dumps_are_classified_once_and_a_jump_is_told(system, webhook, tmp_path, tiny_encoder):
    said("ingest", write_labelled(tmp_path / "labelled.csv", tiny.labelled(70)), "--name", "night")
    said("train", "night", "--name", "night", "--encoder", tiny_encoder, "--method", "frozen")
    places = "--dumps", f"{system.bucket}/dumps", "--out", f"{system.bucket}/sorted"
    never = [x for flag in ("--cron", "--ingest-cron", "--dumps-cron") for x in (flag, "0 0 29 2 *")]
    said("deploy", "night", "--name", "night", *places, *never, "--webhook", webhook.url)
    deliver(system, "dumps/1.csv", tiny.labelled(50, seed=1), tmp_path)
    run_now(system, "classify-new/night")
    deliver(system, "dumps/2.csv", tiny.labelled(50, tiny.TOPICS, seed=2), tmp_path)
    run_now(system, "classify-new/night")

    jobs = client().search_runs([client().get_experiment_by_name("classify").experiment_id])
    assert [(job.info.run_name, job.data.metrics["n_rows"]) for job in jobs] == [
        ("2.csv", 250),
        ("1.csv", 150),
    ]
    assert json.loads(read_bytes(f"{system.bucket}/sorted/_2.csv.parquet.manifest.json"))["n_rows"] == 250
    post = webhook.next()
    assert (post["event"], "2.csv" in post["text"]) == ("shiwake.alert.unknown-share-jumped", True)


def test_prefects_own_command_takes_the_shipped_file(system, tmp_path):
    file = Path(shiwake.__file__).with_name("deployments") / "prefect.yaml"
    server = {"PREFECT_API_URL": f"{system.address}/api", "PREFECT_API_AUTH_STRING": system.password}
    command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all", "--prefect-file", file]
    subprocess.run(command, env=os.environ | server, cwd=tmp_path, check=True, capture_output=True)
    found = deployment(system, "classify-new/support")
    for name in "refresh/enquiries", "retrain/support", "classify-new/support":
        system.api.post(f"/deployments/{deployment(system, name)['id']}/pause_deployment").raise_for_status()
    assert found["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    assert found["global_concurrency_limit"]["limit"] == 1


def test_a_grid_is_started_from_the_form_in_prefects_ui(system, tmp_path):
    said(
        "ingest", write_labelled(tmp_path / "labelled.csv", tiny.labelled(40, tiny.TOPICS)), "--name", "form"
    )
    said("deploy", "form", "--name", "form", "--cron", "0 0 29 2 *", "--ingest-cron", "0 0 29 2 *")
    asked = []
    with browser_page(viewport={"width": 1400, "height": 1600}) as page:
        page.on("request", lambda request: asked.append(request.url))
        page.goto(system.address)
        page.locator("input[type=password]").fill(system.password)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Deployments").first.wait_for()
        page.goto(
            f"{system.address}/v2/deployments/deployment/{deployment(system, 'compare/ad-hoc')['id']}/run"
        )
        form = page.get_by_role("tabpanel", name="Form")
        form.get_by_text("Ingested data sets, s3:// URIs or names in the catalogue.").wait_for()
        name, dataset, encoder = (form.get_by_role("textbox").nth(i) for i in range(3))
        assert (dataset.input_value(), encoder.input_value()) == ("form", "auto")
        name.fill("from-the-form")
        encoder.fill("tfidf")
        started = submit(page, "Submit", "**/create_flow_run")
    assert [url for url in asked if url.startswith("http") and not url.startswith(system.address)] == []
    assert ending(system, started["id"])["type"] == "COMPLETED"
    tasks = system.api.post("/task_runs/filter", json={"flow_runs": {"id": {"any_": [started["id"]]}}}).json()
    assert "COMPLETED" in (states := {task["state_type"] for task in tasks})
    assert "FAILED" not in states
    experiment = client().get_experiment_by_name("from-the-form").experiment_id
    cells = client().search_runs([experiment], "tags.`shiwake.role` = 'cell' AND status = 'FINISHED'")
    assert sorted(cell.info.run_name for cell in cells) == [
        "form / tfidf / adacos / 0",
        "form / tfidf / frozen / 0",
    ]
