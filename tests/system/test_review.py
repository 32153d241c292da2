"""Workbooks in LibreOffice, the report in a browser, and results on S3."""

import re
import subprocess
import zipfile

from shiwake.lib.rows import NO_CLASS, TRAFFIC
from shiwake.lib.tables.options import ReadOptions
from shiwake.tasks.reviewing import roles_in
from shiwake.tasks.storage import read_bytes
from tests import tiny
from tests.commands import run
from tests.data import read, write_rows
from tests.reviews import AWKWARD, classified, dump_of, edit, fill, rows_of
from tests.system.browser import browser_page

DUMP = dump_of(refund=30, delivery=30, login=30, device=40, weather=40)
MARKUP = "</title></svg><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"


def saved_by_libreoffice(path):
    folder = path.parent / "saved"
    profile = f"-env:UserInstallation={(path.parent / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder, path]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    return folder / path.name


def test_a_review_survives_libreoffice(tmp_path, tiny_model):
    results = classified(tmp_path, tiny_model.folder, AWKWARD)
    run("review", results, "--out", out := tmp_path / "review.xlsx", "--random", 5)
    drawn = {AWKWARD[int(row["row"])] for row in rows_of(out) if row["why"] == "random sample"}
    with zipfile.ZipFile(saved := saved_by_libreoffice(out)) as book:
        sheet, styles = (book.read(f"xl/{name}.xml").decode() for name in ("worksheets/sheet1", "styles"))
    assert "<f>" not in sheet and "<f " not in sheet
    assert (
        "shiwake_key!$A$1:$A$4" in sheet
        and 'showErrorMessage="false"' in sheet
        and 'wrapText="true"' in styles
    )

    labels = ["001", "=x", NO_CLASS, "領収書"]
    fill(saved, lambda row: labels[int(row["row"]) % 4])
    again = saved_by_libreoffice(edit(saved, lambda rows: rows[::-1]))
    run("ingest", again, "--name", "d")
    assert dict(read("d", "text", "label")) == {text: labels[i % 4] for i, text in enumerate(AWKWARD)}
    assert {text for text, role in roles_in(str(again), ReadOptions()).items() if role == TRAFFIC} == drawn


def test_a_named_topic_survives_libreoffice(tmp_path, tiny_model):
    run("discover", classified(tmp_path, tiny_model.folder, DUMP), "--out", out := tmp_path / "topics.xlsx")
    edit(out, lambda rows: [rows[0] | {"name": "new"}, *rows[1:]], "Topics")
    expected = [(row["text"], "new") for row in rows_of(out) if row["topic"] == 1]
    assert read(saved_by_libreoffice(out), "text", "label") == expected != []


def test_a_browser_shows_markup_as_text_and_loads_nothing(tmp_path, tiny_encoder):
    model = tiny.train(tmp_path / "model", tiny_encoder, tiny.labelled(names=[MARKUP, "<b>b", "&amp;"]))
    results = classified(tmp_path, model.folder, [*DUMP, *[MARKUP] * 20], "<i>.jsonl")
    run("report", results, "--out", out := tmp_path / "report.html")
    with browser_page() as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(out.as_uri())

        assert (page.title(), requests, errors) == ("shiwake report", [out.as_uri()], [])
        assert page.locator("script, img, b, i").count() == 0
        assert MARKUP in page.inner_text("#classes") and MARKUP in page.inner_text("#topics")
        assert sum(title.endswith(MARKUP) for title in page.locator("circle title").all_text_contents()) == 20
        for part in "#summary", "#novelty svg", "#classes", "#map circle >> nth=-1", "#topics":
            assert page.locator(part).is_visible()


def test_results_on_s3_are_reviewed_and_reported_there(tmp_path, tiny_model, s3_bucket):
    dump, results = write_rows(tmp_path / "dump.csv", zip(DUMP), ["text"]), f"{s3_bucket}/sorted/"
    run("classify", dump, "--model", tiny_model.folder, "--out", results)
    run("report", results)
    run("review", results, "--out", f"{s3_bucket}/review.xlsx", "--budget", 20)

    assert re.search(rb"Topics: [23],", read_bytes(f"{results}_report.html"))
    assert len(read(f"{s3_bucket}/review.xlsx", "text")) == 20
