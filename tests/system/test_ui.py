import signal
import socket
import subprocess
from contextlib import contextmanager

import mlflow
import pandas as pd

import shiwake
from tests import tiny
from tests.commands import SHIWAKE, run, shell, write_labelled
from tests.grids import runs, write_grid
from tests.system.browser import browser_page
from tests.system.processes import started_with


@contextmanager
def ui(state_folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on port {port}" in shell("ui", "--port", port).stderr
    with subprocess.Popen([SHIWAKE, "ui", "--port", str(port)], stdout=subprocess.PIPE, text=True) as command:
        try:
            assert f"http://127.0.0.1:{port}" in command.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            command.send_signal(signal.SIGTERM)
    assert (command.returncode, started_with(state_folder)) == (0, [])


def test_a_cells_run_its_metrics_and_its_picture_are_in_the_ui(tmp_path, tiny_encoder, state_folder):
    run("grid", write_grid(tmp_path, tiny_encoder), "--engine", "local")
    cell, asked = runs()[1], []
    with ui(state_folder) as address, browser_page(viewport={"width": 1500, "height": 1400}) as page:
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{address}/#/experiments/{cell.info.experiment_id}/runs/{runs('grid')[0].info.run_id}")
        page.get_by_role("link", name=cell.info.run_name).click()
        metric = page.get_by_role("row").filter(has_text="test_auroc")
        assert str(cell.data.metrics["test_auroc"])[:5].removesuffix(".0") in metric.inner_text()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("novelty.png").click()
        page.wait_for_function("[...document.images].some(image => image.naturalWidth == 770)")
    assert [url for url in asked if url.startswith("http") and not url.startswith(address)] == []


def test_a_served_mlflow_holds_runs_and_models(tmp_path, tiny_encoder, state_folder, monkeypatch):
    """As on a team's server, the client reaches the artifacts through it."""
    from shiwake.tasks import processes, servers

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [SHIWAKE.removesuffix("shiwake") + "mlflow", "server", "--port", str(port), "--workers", "1"]
    command += [
        "--backend-store-uri",
        f"sqlite:///{tmp_path}/db",
        "--artifacts-destination",
        tmp_path / "files",
    ]
    server = servers.start("mlflow", command, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    try:
        servers.wait_until_up("mlflow", server, f"http://127.0.0.1:{port}/health")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        data = write_labelled(tmp_path / "labelled.csv", tiny.labelled(70))
        for version in 1, 2:
            assert f"m/{version} is the champion" in run(
                "train", data, "--name", "m", "--encoder", tiny_encoder
            )
        texts = pd.DataFrame({"text": tiny.labelled(5, tiny.TOPICS, seed=1).texts})
        results = shiwake.load("m").predict(texts)
        pd.testing.assert_frame_equal(mlflow.pyfunc.load_model("models:/m@champion").predict(texts), results)
    finally:
        processes.stop(server.pid)
    assert set(results["model_version"]) == {"2"}
    assert not (state_folder / "mlflow" / "mlflow.db").exists()
