import signal
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.commands import SHIWAKE, run, shell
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


def test_another_user_of_the_machine_is_refused(state_folder):
    with ui(state_folder) as address, socket.create_connection(("127.0.0.1", urlsplit(address).port)) as own:
        claim = f"X-Forwarded-For: 127.0.0.1:{own.getsockname()[1]}"
        request = f"GET / HTTP/1.0\r\nHost: 127.0.0.1\r\n{claim}\r\n\r\n"
        ask = 'exec 3<>/dev/tcp/127.0.0.1/$0; printf %s "$1" >&3; head -1 <&3'
        command = ["bash", "-c", ask, str(urlsplit(address).port), request]
        answers = [subprocess.check_output(command, user=user, cwd="/") for user in (None, "nobody")]
    assert [answer.split()[1] for answer in answers] == [b"200", b"403"]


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
