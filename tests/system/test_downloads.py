"""arXiv and the catalogue, against HTTP servers on loopback."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from shiwake.lib import catalogue
from shiwake.lib.errors import UserError
from shiwake.tasks import arxiv, s3
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.datasets import identify
from shiwake.tasks.storage import File
from tests.data import column, ingest, read

FEED = """<?xml version="1.0" encoding="UTF-8"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom"
      xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">
<opensearch:totalResults>{}</opensearch:totalResults>{}</feed>"""
ENTRY = """<entry><id>http://arxiv.org/abs/{id}v{version}</id><published>{at:%Y-%m-%dT%H:%M:%SZ}</published>
<title>Paper
  {id}</title><summary>  Abstract &amp; version {version}.
</summary><arxiv:primary_category term="{category}"/>
<category term="{category}"/><category term="stat.ML"/><category term="I.2.7"/></entry>"""
JANUARY = {"since": date(2025, 1, 1), "until": date(2025, 1, 31)}


@contextmanager
def serving(answer):
    """answer takes a request's path and gives its status, headers and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self.path)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Api:
    def __init__(self):
        self.papers, self.queries, self.faults, self.waits = [], [], {}, []

    def submit(self, *days, category="cs.CL"):
        for day in days:
            at = datetime(2024, 12, 31, 9, 30, 15) + timedelta(days=day)
            self.papers.append(
                {"id": f"2501.{len(self.papers):05}", "at": at, "category": category, "version": 1}
            )

    @property
    def ids(self):
        return [paper["id"] for paper in self.papers]

    def answer(self, path):
        query = dict(parse_qsl(urlsplit(path).query))
        fault = self.faults.get(len(self.queries))
        self.queries.append(query)
        if isinstance(fault, int):
            return fault, {"Retry-After": "40"}, "Try later"
        lower, upper = re.search(r"submittedDate:\[(\d{12}) TO (\d{12})]", query["search_query"]).groups()
        found = [
            paper
            for paper in sorted(self.papers, key=lambda paper: paper["at"])
            if lower <= f"{paper['at']:%Y%m%d%H%M}" <= upper
            and f"cat:{paper['category']}" in query["search_query"]
        ]
        page = found[int(query["start"]) :][: int(query["max_results"])]
        feed = FEED.format(len(found), "".join(ENTRY.format(**paper) for paper in page))
        wrong = {"empty": FEED.format(len(found), ""), "none": FEED.format(0, ""), "cut": feed[:-20]}
        return 200, {}, wrong.get(fault, feed)


@pytest.fixture
def api(monkeypatch):
    """Pages hold three papers, and pauses are recorded instead of taken."""
    api = Api()
    monkeypatch.setattr(arxiv, "PAGE_SIZE", 3)
    monkeypatch.setattr(arxiv, "time", SimpleNamespace(time=time.time, sleep=api.waits.append))
    with serving(api.answer) as url:
        monkeypatch.setenv("SHIWAKE_ARXIV_URL", url)
        yield api


def test_each_paper_in_the_range_comes_once(api):
    api.submit(1, 2, 2, 2, 2, 2, 2, 2, 3, 20, 31)
    wanted = api.ids
    api.submit(0, 32)
    api.submit(5, category="cs.CV")
    manifest = ingest("arxiv:cs.CL", **JANUARY).manifest

    assert column("d", "id") == wanted
    assert read("d", "text", "label", "keep:primary", keep=("primary",))[0] == (
        "Paper 2501.00000\n\nAbstract & version 1.",
        ["cs.CL", "stat.ML"],
        "cs.CL",
    )
    assert "CC0" in manifest.credits["arxiv"]
    assert {(query["sortBy"], query["sortOrder"]) for query in api.queries} == {
        ("submittedDate", "ascending")
    }
    assert sum(wait > 0 for wait in api.waits) == len(api.queries) - 1


@pytest.mark.parametrize("fault", ["empty", "none", "cut", 503, 429])
@pytest.mark.parametrize("first", [0, 1, 3])
def test_two_bad_answers_in_a_row_lose_no_paper(api, fault, first):
    api.submit(*range(1, 31, 2))
    api.faults = {first: fault, first + 1: fault}
    ingest("arxiv:cs.CL", **JANUARY)

    assert column("d", "id") == api.ids
    assert (40 in api.waits) == isinstance(fault, int)


@pytest.mark.parametrize("fault", ["none", "empty", 503])
def test_a_lasting_fault_stores_nothing_and_leaves_the_cursor(api, fault):
    api.submit(1, 2)
    before = ingest("arxiv:cs.CL", **JANUARY).manifest
    api.submit(*range(3, 20))
    api.faults = dict.fromkeys(range(len(api.queries) + 2, 1000), fault)
    with pytest.raises(UserError, match="run the command again later"):
        ingest("arxiv:cs.CL", until=JANUARY["until"])
    assert identify("d") == before

    api.faults = {}
    ingest("arxiv:cs.CL", until=JANUARY["until"])
    assert column("d", "id") == api.ids


def test_the_next_run_goes_on_from_the_cursor(api):
    api.submit(1, 20, 45)
    days = JANUARY | {"until": date(2025, 2, 20)}
    ingest("arxiv:cs.CL", **days)
    assert not ingest("arxiv:cs.CL", **days).is_new
    api.submit(21, 50)  # the first was announced 24 days late
    api.papers[2]["version"] = 2
    api.queries.clear()
    result = ingest("arxiv:cs.CL", until=date(2025, 2, 28))

    assert "[202501150000 TO" in api.queries[0]["search_query"]
    assert (result.n_added, result.n_removed) == (3, 1)
    assert sorted(column("d", "id")) == api.ids
    assert dict(read("d", "id", "text"))["2501.00002"].endswith("version 2.")


def test_days_that_were_replaced_can_be_fetched_again(api):
    api.submit(1, 25)
    ingest("arxiv:cs.CL", **JANUARY)
    ingest("arxiv:cs.CL", since=date(2025, 1, 20), until=JANUARY["until"], replace=True)
    assert column("d", "id") == api.ids[1:]
    ingest("arxiv:cs.CL", **JANUARY)
    assert sorted(column("d", "id")) == api.ids


def test_mistakes_name_their_remedy(api):
    with pytest.raises(UserError, match="Add --since"):
        ingest("arxiv:cs.CL")
    with pytest.raises(UserError, match=r"as in arxiv:cs\.CL"):
        ingest("arxiv:cs CL", **JANUARY)
    api.faults = {0: 400}
    with pytest.raises(UserError, match="Check the categories"):
        ingest("arxiv:cs.CL", **JANUARY)
    assert len(api.queries) == 1


def test_a_public_set_is_downloaded_once_and_only_if_its_hash_is_right(monkeypatch):
    content = "text,label\none,a\n"
    answers = [(404, {}, ""), (200, {}, content + "more,b\n"), (200, {}, content)]
    file = {"name": "train.csv", "split": "train", "sha256": hashlib.sha256(content.encode()).hexdigest()}
    monkeypatch.delenv("SHIWAKE_DATA", raising=False)
    with serving(lambda path: answers.pop(0)) as url:
        entry = catalogue.PublicSet(licence="CC0", credit="", folder="toy", url=url, files=[file])
        monkeypatch.setattr(catalogue, "catalogue", lambda: {"toy": entry})
        for message in "--data-dir", "SHA-256":
            with pytest.raises(UserError, match=message):
                load_public("toy")
        downloaded = load_public("toy")

    assert downloaded.to_pylist() == [{"text": "one", "label": "a", "split": "train"}]
    assert load_public("toy") == downloaded


def fetched_from(answer, cache):
    program = "from shiwake.tasks.hub import fetch_encoder; print(*fetch_encoder('a/b').iterdir())"
    with serving(answer) as address:
        variables = os.environ | {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "0"}
        return subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True)


def test_a_hub_that_answers_with_a_page_or_a_gate_gives_a_remedy(tmp_path):
    answers = {
        "Give a Hugging Face name or a folder": (200, {}, "<html>Sign in to the network</html>"),
        "set HF_TOKEN": (401, {"X-Error-Code": "GatedRepo"}, ""),
    }
    for remedy, answer in answers.items():
        last = fetched_from(lambda _, answer=answer: answer, tmp_path).stderr.splitlines()[-1]
        assert "UserError" in last and remedy in last


def test_an_encoder_is_downloaded_though_the_timeouts_are_meant_as_never(tmp_path, monkeypatch):
    commit, blob, names = "0" * 40, "1" * 40, ["config.json", "model.safetensors"]

    def answer(path):
        if "/tree/" in path:
            return 200, {}, json.dumps([{"type": "file", "path": n, "size": 2, "oid": blob} for n in names])
        if "/resolve/" in path:
            return 200, {"X-Repo-Commit": commit, "ETag": blob, "Content-Length": 2}, "{}"
        return 200, {}, json.dumps({"id": "a/b", "sha": commit})

    for timeout in "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT":
        monkeypatch.setenv(timeout, str(10**9))
    ended = fetched_from(answer, tmp_path)
    assert "model.safetensors" in ended.stdout, ended.stderr


def test_a_cache_that_transformers_filled_in_part_is_not_taken_for_whole(tmp_path, tiny_encoder):
    shutil.copytree(tiny_encoder, snapshot := tmp_path / "models--a--b" / "snapshots" / ("0" * 40))
    (tmp_path / "models--a--b" / "refs").mkdir()
    (tmp_path / "models--a--b" / "refs" / "main").write_text(snapshot.name)
    asked = []
    for n_asked in 1, 1:  # the second time, it has the list of its modules
        assert (
            "config.json" in fetched_from(lambda path: asked.append(path) or (403, {}, ""), tmp_path).stdout
        )
        assert len([path for path in asked if "a/b" in path]) == n_asked
        (snapshot / "modules.json").write_text("[]")


def test_an_s3_answer_that_breaks_off_is_asked_for_again(monkeypatch):
    bodies = ["text\nla", "text\nlate\n"]
    headers = {"Content-Length": str(len(bodies[-1])), "ETag": "a"}
    with serving(lambda _: (206, headers, bodies.pop(0))) as address:
        for name, value in {"ENDPOINT_URL": address, "ACCESS_KEY_ID": "a", "SECRET_ACCESS_KEY": "b"}.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        assert s3._Ranges(File("s3://b/a.csv", 10, "a")).readall() == b"text\nlate\n"
