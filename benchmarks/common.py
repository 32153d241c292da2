"""What the benchmarks share. Public data is read from SHIWAKE_DATA, by default ../shared/data."""

import csv
import json
import operator
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(os.environ.get("SHIWAKE_DATA", Path(__file__).parents[2] / "shared" / "data"))
RESULTS = Path(__file__).parent / "results"
SHIWAKE = Path(sys.executable).with_name("shiwake")
# For the figures that compare other things: Paper B's rule and no more.
PLAIN = {"shortcut": False, "decision": {"local": False}, "tuning": {"typos": 0}}


def machine():
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = found[1] if (found := re.search(r"model name\s*: (.*)", info)) else platform.processor()
    flags = [flag for flag in ("avx2", "avx_vnni", "avx512_vnni", "avx512_bf16") if f" {flag} " in info]
    return f"{name} ({', '.join(flags)}), {os.cpu_count()} cores"


def shiwake(home, *arguments):
    """Seconds and standard output of the command, with home as its state folder."""
    command, start = [SHIWAKE, *map(str, arguments)], time.perf_counter()
    said = subprocess.check_output(command, env=os.environ | {"SHIWAKE_HOME": str(home)}, text=True)
    return time.perf_counter() - start, said


def write_csv(path, rows, header=("text", "label")):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
    return path


def run_peer(python, name, **job):
    """What benchmarks/peers.py finds."""
    command = [python, Path(__file__).with_name("peers.py"), name]
    done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{name} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def quality(truth, classes, labels, novelties):
    """Accuracy on the known texts without rejection, and the AUROC of each kind of novelty."""
    from sklearn.metrics import roc_auc_score

    is_unknown = [label not in classes for label in truth]
    accuracy = sum(map(operator.eq, truth, labels)) / is_unknown.count(False)
    aurocs = (
        f"AUROC by {kind} {roc_auc_score(is_unknown, values):.1%}" for kind, values in novelties.items()
    )
    return ", ".join([f"accuracy {accuracy:.1%}", *aurocs])
