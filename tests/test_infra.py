"""What infra/ repeats from the package stays in step with it."""

import re
import shlex
import tomllib
from pathlib import Path

import yaml

from shiwake.lib.encoders import ENGLISH, MULTILINGUAL
from shiwake.lib.quiet import SILENT

ROOT = Path(__file__).parents[1]
INFRA = ROOT / "infra"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PINS = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))


def instructions(name):
    """The words of the Dockerfile's instructions of that name, one list for each."""
    text = (INFRA / "Dockerfile").read_text().replace("\\\n", "")
    return [shlex.split(rest) for rest in re.findall(rf"^{name} (.*)", text, re.MULTILINE)]


def settings(name):
    return {key: value for words in instructions(name) for key, _, value in (w.partition("=") for w in words)}


def found_in_infra(pattern):
    files = [INFRA.parent / "docs/operating.md", *INFRA.rglob("*.yaml")]
    return {found for path in files for found in re.findall(pattern, path.read_text())}


def test_versions_agree_with_the_package():
    assert yaml.safe_load((INFRA / "base/ray.yaml").read_text())["spec"]["rayVersion"] == PINS["ray"]
    assert found_in_infra(r"(\d[\d.]*)-[cg]pu") == {PYPROJECT["project"]["version"]}
    assert len(found_in_infra(r"image: (postgres:\S+)")) == 1
    [[base]] = instructions("FROM")
    python = (ROOT / ".python-version").read_text().strip()
    assert base.startswith(f"python:{python}-")
    assert PYPROJECT["project"]["requires-python"].startswith(f">={python},")


def test_the_image_installs_the_pinned_versions():
    installs = [words for words in instructions("RUN") if "torch;" in words or "--requirement" in words]
    assert len(installs) == 2
    assert all(words[words.index("--constraint") + 1] == "constraints.txt" for words in installs)
    servers = PYPROJECT["project"]["optional-dependencies"]["servers"]
    assert {re.match(r"[\w-]+", name)[0] for name in servers} | {"prefect", "ray", "torch"} <= set(PINS)


def test_the_build_sees_all_that_the_wheel_holds_and_no_secret():
    first, *rules = (ROOT / ".dockerignore").read_text().split()
    seen = [rule[1:] for rule in rules if rule.startswith("!")]
    assert first == "*"
    for path in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]:
        assert any(map(Path(path).is_relative_to, seen)), path
    assert not any(map(Path("infra/.env").is_relative_to, seen))


def test_the_image_is_silent_and_can_be_a_node_of_a_cluster():
    assert settings("ENV").items() >= SILENT.items()
    assert settings("ENV")["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "1"
    assert any(f"{settings('ENV')['HOME']}/ray_bootstrap_config.yaml" in run for run in instructions("RUN"))


def test_the_image_is_not_root_and_holds_the_default_encoders():
    assert instructions("USER") == [["1000:1000"]]  # by number, or Kubernetes cannot tell that it is not root
    assert settings("ARG")["ENCODERS"].split() == [ENGLISH, MULTILINGUAL]
