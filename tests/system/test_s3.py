import gzip
import random
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pyarrow as pa
import pytest

from shiwake.lib.errors import UserError
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks import s3
from shiwake.tasks.datasets import load_manifest, store_roles, stored_roles
from shiwake.tasks.outputs import open_output
from shiwake.tasks.sources import count_rows, find_files
from shiwake.tasks.storage import read_bytes, store
from tests.data import column, ingest, ingest_at_once, write_rows
from tests.system.s3_server import S3Server


def put(server, uri, content):
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    server.client.put_object(Bucket=bucket, Key=key, Body=content)


def write(uri, texts):
    table = pa.table({"text": texts})
    with open_output(uri, table.schema) as output:
        output.write(table)


def test_a_prefix_of_more_than_1000_keys_is_read_whole_and_in_order(s3_server, s3_bucket):
    texts = [f"問い合わせ {i}" for i in range(1050)]
    for i, text in enumerate(texts):
        put(s3_server, f"{s3_bucket}/dump/{i:04}.csv", f"text\n{text}\n".encode())
    put(s3_server, f"{s3_bucket}/dump-old/0000.csv", b"text\nanother prefix\n")

    assert column(f"{s3_bucket}/dump") == texts


def test_a_glob_matches_as_it_does_on_disk(s3_server, s3_bucket):
    for key in "a.csv", "b.jsonl", "月次/c.csv", "月次/1 月/d.csv":
        put(s3_server, f"{s3_bucket}/in/{key}", b"text\nx\n")

    def names(pattern):
        return [file.uri.rpartition("/")[2] for file in find_files(f"{s3_bucket}/in/{pattern}")]

    assert names("*.csv") == ["a.csv"]
    assert names("*/*.csv") == ["c.csv"]
    assert names("**/*.csv") == ["a.csv", "d.csv", "c.csv"]


def test_an_object_of_many_blocks_streams(s3_server, s3_bucket, monkeypatch):
    monkeypatch.setattr(s3, "BLOCK_BYTES", 10_000)
    texts = [f"届かない\r\n{i}" for i in range(30_000)]
    content = "text\r\n" + "".join(f'"{text}"\r\n' for text in texts)
    put(s3_server, f"{s3_bucket}/dump.csv.gz", gzip.compress(content.encode()))

    assert column(f"{s3_bucket}/dump.csv.gz") == texts


def test_an_object_that_is_replaced_while_it_is_read_fails(s3_server, s3_bucket, monkeypatch):
    monkeypatch.setattr(s3, "BLOCK_BYTES", 10)
    uri = f"{s3_bucket}/dump.txt"
    put(s3_server, uri, b"a" * 100)
    with store(uri).open(uri) as stream:
        assert stream.read(10) == b"a" * 10
        put(s3_server, uri, b"b" * 100)
        with pytest.raises(UserError, match="run the command again"):
            stream.read(10)


@pytest.mark.parametrize("name", ["out.parquet", "out.jsonl", "out.csv", "out.xlsx", "out/"])
def test_output_appears_only_when_complete(s3_bucket, name):
    uri, table = f"{s3_bucket}/結果/{name}", pa.table({"text": ["髙①", "b"]})
    with open_output(uri, table.schema) as output:
        output.write(table)
        assert store(uri).walk(s3_bucket) == []

    assert column(uri) == ["髙①", "b"]
    assert count_rows(uri, ReadOptions()) == (None if name == "out.xlsx" else 2)


def test_output_that_cannot_be_written_is_refused_before_any_work(s3_bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with (
        pytest.raises(UserError, match="credentials"),
        open_output(f"{s3_bucket}/out.csv", pa.schema([("text", pa.string())])),
    ):
        pytest.fail("the job must not start")


def test_a_missing_bucket_names_the_remedy(s3_bucket):
    with pytest.raises(UserError, match="Check the bucket's name"):
        find_files("s3://no-such-bucket/dump.csv")


def test_one_of_several_writers_creates_a_key(s3_bucket):
    uri = f"{s3_bucket}/once"
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda i: store(uri).create(uri, bytes([i])), range(8)))

    assert sum(won) == 1
    assert read_bytes(uri) == bytes([won.index(True)])


def test_a_data_set_lives_on_s3(s3_server, s3_bucket, monkeypatch, state_folder):
    monkeypatch.setenv("SHIWAKE_DATASETS", f"{s3_bucket}/sets")
    put(s3_server, f"{s3_bucket}/in/1.csv", b"id,text,label\n1,old,a\n2,kept,b\n")
    assert ingest(f"{s3_bucket}/in", id="id").is_new
    assert not ingest(f"{s3_bucket}/in", id="id").is_new
    store_roles("d", pa.table({"text": ["kept"], "role": ["held_out"]}))
    put(s3_server, f"{s3_bucket}/in/2.csv", b"id,text,label\n1,new,a\n")

    assert ingest(f"{s3_bucket}/in", id="id").manifest.uri == f"{s3_bucket}/sets/d/versions/000002.json"
    assert (column("d/1"), column("d")) == (["old", "kept"], ["kept", "new"])
    assert stored_roles("d").to_pylist() == [{"text": "kept", "role": "held_out"}]
    assert not list(state_folder.rglob("*.parquet"))


def test_ingests_at_once_lose_nothing(s3_bucket, monkeypatch, tmp_path):
    monkeypatch.setenv("SHIWAKE_DATASETS", s3_bucket)
    ingest_at_once([write_rows(tmp_path / f"{i}.csv", [(f"text {i}", "a")]) for i in range(3)])

    assert sorted(column("d")) == ["text 0", "text 1", "text 2"]


def test_a_server_that_dies_mid_write_leaves_what_was_there(tmp_path_factory, tmp_path, monkeypatch):
    rng = random.Random(0)
    texts = [rng.randbytes(5000).hex() for _ in range(4000)]  # 20 MB when packed: an upload of three parts
    source = write_rows(tmp_path / "large.csv", [(text, "a") for text in texts])

    with S3Server(tmp_path_factory.mktemp("dying")) as server:
        for name, value in (server.environment | {"AWS_MAX_ATTEMPTS": "1"}).items():
            monkeypatch.setenv(name, value)
        bucket = server.new_bucket()
        monkeypatch.setenv("SHIWAKE_DATASETS", f"{bucket}/sets")
        write(f"{bucket}/out.parquet", ["earlier"])
        write(f"{bucket}/out/", ["earlier"])
        ingest(write_rows(tmp_path / "small.csv", [("earlier", "a")]))

        jobs = {
            f"{bucket}/out.parquet": lambda: write(f"{bucket}/out.parquet", ["earlier", *texts]),
            f"{bucket}/out/": lambda: write(f"{bucket}/out/", ["earlier", *texts]),
            "d": lambda: ingest(source),
        }
        all_uploading = Barrier(len(jobs), action=server.stop, timeout=120)

        def die_at_the_last_part(params, **_):
            if params["PartNumber"] == 3:
                all_uploading.wait()

        with s3._calling(bucket) as (client, _), ThreadPoolExecutor(len(jobs)) as pool:
            client.meta.events.register("provide-client-params.s3.UploadPart", die_at_the_last_part)
            for running in [pool.submit(job) for job in jobs.values()]:
                with pytest.raises(UserError, match="run the command again"):
                    running.result()
            client.meta.events.unregister("provide-client-params.s3.UploadPart", die_at_the_last_part)

        server.start()
        for place, job in jobs.items():
            assert column(place) == ["earlier"]
            job()
            assert column(place) == ["earlier", *texts]
        assert load_manifest("d").version == 2
