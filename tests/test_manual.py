"""Runs what the manual prints, page by page, on made-up files and with tiny encoders under the usual names.

A command that needs a server or the network is only parsed. The system tests run those kinds.
"""

import ast
import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import yaml

from shiwake.lib.config import Config
from shiwake.lib.encoders import ENGLISH, MULTILINGUAL
from shiwake.lib.grid.file import Grid
from shiwake.lib.rows import NO_CLASS
from shiwake.lib.settings import Settings
from tests import manual, tiny
from tests.commands import run
from tests.reviews import fill

NEEDS_MORE = re.compile(r"s3://|arxiv:|deployments/|/files/|^shiwake (demo|ui|up|down|deploy)\b")
DUMP = tiny.labelled(60, tiny.TOPICS, 1, [*tiny.KNOWN, "device", NO_CLASS])
QUICK = "--encoder", ENGLISH, "--method", "frozen"


@pytest.fixture(scope="module")
def desk(tmp_path_factory, tiny_encoder):
    """The files, data sets and models that the pages take for granted."""
    folder = tmp_path_factory.mktemp("desk")
    with chdir(folder), pytest.MonkeyPatch.context() as patched:
        patched.setenv("SHIWAKE_HOME", ".shiwake")
        for name in ENGLISH, MULTILINGUAL:
            shutil.copytree(tiny_encoder, name)
        (folder / "labelled").mkdir()
        labelled, dump = (
            pd.DataFrame({"text": x.texts, "label": x.labels}) for x in (tiny.labelled(100), DUMP)
        )
        for name in "labelled.csv", "labelled/1.csv", "enquiries.csv":
            labelled.assign(primary=labelled["label"]).to_csv(name, index=False)
        labelled.set_axis(["本文", "分類"], axis=1).to_excel("enquiries.xlsx", index=False)
        for name in "dump.csv", "test.csv", "sample.csv":
            dump.assign(ticket=dump.index, date="2027-01-04").to_csv(name, index=False)
        dump.rename(columns={"text": "本文"}).to_excel("dump.xlsx", index=False)
        for name in "support", "papers", "trec":
            run("ingest", "labelled.csv", "--name", name, "--keep", "primary")
        for name in "support", "plain", "joint":
            run("train", "labelled.csv", "--name", name, *QUICK)
    return folder


def carry_out(line, said):
    words = shlex.split(line[line.index("shiwake ") :], comments=True)
    if NEEDS_MORE.search(line) or not line.startswith("shiwake"):
        name, command = next(each for each in manual.commands() if " ".join(words).startswith(each[0]))
        command.make_context(name, words[len(name.split()) :])
        return
    if "RUN_ID" in words:
        words[words.index("RUN_ID")] = re.search(r"\b[0-9a-f]{32}\b", run("grid", said[-1], "--dry-run"))[0]
    if words[1] == "grid":
        said.append(words[2])
        words += ["--engine", "local", "--limit", "1"]
    run(*words[1:])
    if words[1] == "review":
        fill(Path(words[words.index("--out") + 1]), lambda row: dict(zip(*DUMP, strict=True))[row["text"]])


@pytest.mark.parametrize("page", [p for p in manual.PAGES if manual.blocks(p)], ids=lambda page: page.name)
def test_what_a_page_prints_runs(page, desk, tmp_path, monkeypatch):
    monkeypatch.chdir(here := shutil.copytree(desk, tmp_path / "desk"))
    monkeypatch.setenv("HOME", str(here))
    monkeypatch.delenv("SHIWAKE_HOME")
    run("models", "list")
    names, grids = dict(zip(("texts", "labels"), tiny.labelled(), strict=True)), []
    for language, content in manual.blocks(page):
        if language == "sh":
            for line in re.findall(r"^(?:.* )?shiwake [a-z].*", content, re.M):
                if not line.startswith(("kubectl create", "kubectl config")):
                    carry_out(line, grids)
        elif language == "python":
            needs_a_server = "orchestrated" in content
            tree = ast.parse(content)
            tree.body = [each for each in tree.body if isinstance(each, ast.ImportFrom) or not needs_a_server]
            exec(compile(tree, page.name, "exec"), names)
        elif language == "yaml" and "datasets:" in content:
            (here / f"{Grid.parse(content).name}.yaml").write_text(content, encoding="utf-8")
        elif language == "yaml":
            assert Config.parse(yaml.safe_load(content)) != Config()


def test_the_reference_is_that_of_the_commands():
    assert manual.REFERENCE.read_text(encoding="utf-8") == manual.reference(), "Run python -m tests.manual"


def test_every_setting_is_in_the_reference():
    page = (manual.ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    sections = [value for key, value in Config() if isinstance(value, Settings) and key != "cleaning"]
    assert [key for section in (Config(), *sections) for key, _ in section if f"`{key}`" not in page] == []


@pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
