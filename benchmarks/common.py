"""What the benchmarks share. Public data is read from SHIWAKE_DATA, by default ../shared/data."""

import csv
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
