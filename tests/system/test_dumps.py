"""Dumps on a real cluster of two nodes, read from and written to a real S3 server."""

import gzip
import io
import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest

import shiwake
from shiwake.lib.progress import Advance, listening
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks import parts
from shiwake.tasks.storage import read_bytes, store
from shiwake.tasks.tracking import client
from tests import tiny
from tests.commands import SHIWAKE, run, shell, write_labelled
from tests.data import write_rows
from tests.system.processes import started_with, until
from tests.system.ray_cluster import live_jobs

CPUS_A_NODE = 4
N_ROWS = 160_000
MEASURED = """
import resource, sys
from shiwake.flows.classify import classify
from shiwake.lib.tables.options import ReadOptions
classify.fn(*sys.argv[1:], ReadOptions(keep=("note",)), engine="ray")
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.fixture(scope="module")
def texts():
    made = tiny.labelled(N_ROWS // 5, tiny.TOPICS, seed=1).texts
    return ["" if i % 1000 == 0 else f"{text}\r\n{i}" for i, text in enumerate(made)]


@pytest.fixture
def dump(texts, tmp_path, s3_bucket):
    rows = [(f"{i:07}", text) for i, text in enumerate(texts)]
    for i, start in enumerate(range(0, N_ROWS, 70_000)):
        path = write_rows(tmp_path / "dump.csv", rows[start : start + 70_000], ["ticket", "text"])
        store(s3_bucket).put(path, f"{s3_bucket}/dump/{i}.csv")
    return f"{s3_bucket}/dump"


def actors(cluster):
    return [p for p in started_with(cluster) if "MapWorker" in " ".join(p.info["cmdline"])]


def assert_whole(uri, texts, model):
    results = pd.read_parquet(io.BytesIO(read_bytes(uri)))
    assert results["row"].tolist() == list(range(N_ROWS))
    assert results["id"].tolist() == [f"{i:07}" for i in range(N_ROWS)]
    assert results["text"].tolist() == texts
    sample, columns = results[::97].reset_index(), ["status", "label", "novelty", "model_version"]
    pd.testing.assert_frame_equal(sample[columns], model.predict(sample["text"])[columns], atol=1e-5)
    return results


def test_eight_workers_one_slow_one_killed_and_an_alias_that_moves(
    cluster, dump, texts, s3_bucket, tmp_path, tiny_encoder
):
    from shiwake.flows.classify import classify

    for names in tiny.KNOWN, tiny.KNOWN[::-1]:
        data = write_labelled(tmp_path / "labelled.csv", tiny.labelled(names=names))
        run("train", data, "--name", "m", "--encoder", tiny_encoder, "--engine", "local")
    slow = []

    def all_at_work():
        found = actors(cluster)
        busy = [actor for actor in found if "submit" in " ".join(actor.info["cmdline"])]
        return len(found) == 8 and len(busy) > 1 and busy

    def disturb(event):
        if isinstance(event, Advance) and event.stage == "Classifying" and event.done:
            if not slow:
                slow[:] = until(all_at_work)[:2]
                slow[0].suspend()
                slow[1].kill()
                run("models", "promote", "m/2")
            elif event.done >= N_ROWS - 4 * parts.PART_ROWS and slow[0].is_running():
                slow[0].resume()

    with listening(disturb):
        classify.fn(dump, "m", f"{s3_bucket}/out.parquet", ReadOptions(id="ticket"))

    assert slow and shiwake.load("m").version == "2"
    results = assert_whole(f"{s3_bucket}/out.parquet", texts, shiwake.load("m/1"))
    assert set(results["model_version"]) == {"1"}
    assert json.loads(read_bytes(f"{s3_bucket}/_out.parquet.manifest.json"))["model_version"] == "1"
    (logged,) = client().search_runs([client().get_experiment_by_name("classify").experiment_id])
    assert (logged.data.params["model_version"], logged.data.metrics["n_rows"]) == ("1", N_ROWS)
    assert store(s3_bucket).walk(f"{s3_bucket}/work") == []


def test_a_job_killed_at_60_per_cent_is_completed_by_a_rerun(cluster, dump, texts, s3_bucket, tiny_model):
    out, s3 = f"{s3_bucket}/out.parquet", store(s3_bucket)
    s3.create(out, b"earlier")
    arguments = ["classify", dump, "--model", tiny_model.folder, "--out", out, "--id", "ticket"]

    def finished():
        return {file for file in s3.walk(f"{s3_bucket}/work") if "/results/" in file.uri}

    with subprocess.Popen([SHIWAKE, *arguments]) as command:
        try:
            until(lambda: len(finished()) >= 0.6 * N_ROWS / parts.PART_ROWS, 600)
            for actor in actors(cluster):
                actor.suspend()
        finally:
            command.kill()
    until(lambda: not live_jobs(stop=True))
    for actor in actors(cluster):
        actor.kill()
    n_kept = len(finished())
    assert read_bytes(out) == b"earlier"
    assert s3.stat(f"{s3_bucket}/_out.parquet.manifest.json") is None

    ended = shell(*arguments)
    assert ended.returncode == 0, ended.stderr
    assert f"Keeping the {n_kept * parts.PART_ROWS:,} rows" in ended.stderr
    assert_whole(out, texts, tiny_model)


def test_memory_does_not_grow_with_the_dump(cluster, s3_bucket, tiny_model, tmp_path):
    def peak_megabytes(n_rows):
        """Of the caller and of the largest actor, on rows of 50 kB."""
        with gzip.open(tmp_path / "d", "wt", compresslevel=1) as file:
            file.writelines(f'{{"text": "late {i}", "note": "{f"{i:010}" * 5000}"}}\n' for i in range(n_rows))
        store(s3_bucket).put(tmp_path / "d", source := f"{s3_bucket}/{n_rows}.jsonl.gz")
        command, peaks = [sys.executable, "-c", MEASURED, source, tiny_model.folder, f"{s3_bucket}/out/"], []

        def has_ended():
            for actor in actors(cluster):
                status = subprocess.run(["cat", f"/proc/{actor.pid}/status"], capture_output=True, text=True)
                peaks.extend(map(int, re.findall(r"VmHWM:\s*(\d+)", status.stdout)))
            return caller.poll() is not None

        with subprocess.Popen(command, stdout=subprocess.PIPE) as caller:
            until(has_ended, 600)
            peak = int(caller.stdout.read())
        assert json.loads(read_bytes(f"{s3_bucket}/out/_shiwake.json"))["n_rows"] == n_rows
        return peak / 1000, max(peaks) / 1000

    small, large = peak_megabytes(2000), peak_megabytes(12_000)  # 500 MB more
    assert large == pytest.approx(small, abs=100)


@pytest.mark.parametrize("full", ["out", "home"])
def test_a_full_disk_leaves_the_earlier_output_and_a_rerun_completes(texts, tiny_model, tmp_path, full):
    """A disk of 600 kB, mounted in a namespace of its own, and then enlarged."""
    write_rows(tmp_path / "dump.csv", zip(texts[:20_000]), ["text"])
    classify = f"{SHIWAKE} classify dump.csv --model {tiny_model.folder} --out out/sorted.csv"
    disk = {"out": "out", "home": "home/work"}[full]
    script = f"""
        mkdir -p out home/work && mount -t tmpfs -o size=600k tmpfs {disk} && echo earlier > out/sorted.csv
        {classify}; echo "exit $?"; ls -A out; cat out/sorted.csv
        mount -o remount,size=100m {disk} && {classify} > said && cp out/sorted.csv whole.csv
    """
    environment = os.environ | {"SHIWAKE_HOME": "home"}
    command = ["unshare", "-rm", "sh", "-c", script]
    ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (0, "exit 1\nsorted.csv\nearlier\n"), ended.stderr
    assert "No space left on device" in ended.stderr and "Traceback" not in ended.stderr
    assert "Keeping the" in ended.stderr
    assert pd.read_csv(tmp_path / "whole.csv")["row"].tolist() == list(range(20_000))


def test_the_cluster_takes_the_shortcut_and_marks_the_same_rows_auto(cluster, tiny_encoder, tmp_path):
    model = tiny.train(tmp_path / "model", tiny_encoder, tiny.labelled(400), method="frozen")
    dump = tiny.labelled(1800, tiny.TOPICS, seed=1)
    source, out = write_labelled(tmp_path / "dump.csv", dump), tmp_path / "out.parquet"
    run("classify", source, "--model", model.folder, "--out", out, "--engine", "ray", "--precision", 0.95)
    found, columns = pd.read_parquet(out), ["status", "label", "novelty", "auto"]
    assert model.manifest.has_shortcut and 0.3 < found["auto"].mean() < 0.62
    pd.testing.assert_frame_equal(
        found[columns], model.predict(dump.texts, precision=0.95)[columns], atol=1e-5
    )
