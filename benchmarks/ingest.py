"""Time and peak memory of `shiwake ingest` on made-up CSV files: python benchmarks/ingest.py [ROWS...]"""

import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from common import SHIWAKE, machine, write_csv

WORDS = "refund parcel late password locked please order invoice 返金 届かない 至急 ログイン 解約 住所"
N_CLASSES = 50


def write_texts(path, n_rows):
    """Texts of 12 words and a number, all different. One in ten has a quoted line break."""
    rng, words = random.Random(0), WORDS.split()
    starts = [" ".join(rng.choices(words, k=6)) + ("\r\n" if i % 10 == 0 else " ") for i in range(10_007)]
    ends = [" ".join(rng.choices(words, k=6)) for _ in range(9_973)]
    rows = (
        (i, f"{starts[i % len(starts)]}{ends[i % len(ends)]} {i}", f"class {i % N_CLASSES}")
        for i in range(n_rows)
    )
    write_csv(path, rows, ["id", "text", "label"])


def measure(n_rows):
    """Seconds and peak resident megabytes of the whole command, and the file's megabytes."""
    with TemporaryDirectory() as folder:
        source = Path(folder, "rows.csv")
        write_texts(source, n_rows)
        command = [SHIWAKE, "ingest", source, "--name", "rows", "--id", "id"]
        local = {"SHIWAKE_HOME": f"{folder}/home", "SHIWAKE_DATASETS": "", "PREFECT_API_URL": ""}
        start = time.perf_counter()
        with subprocess.Popen(command, env=os.environ | local, stdout=subprocess.PIPE, text=True) as process:
            said = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        time_s = time.perf_counter() - start
        if status or f": {n_rows:,} rows" not in said:
            sys.exit(f"The ingestion failed: {said}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return time_s, peak_bytes / 1e6, source.stat().st_size / 1e6


def main():
    print(machine())
    first = None
    for n_rows in list(map(int, sys.argv[1:])) or [1_000_000, 10_000_000]:
        time_s, peak_mb, file_mb = measure(n_rows)
        first = first or (time_s, peak_mb)
        print(
            f"{n_rows:,} rows, {file_mb:,.0f} MB: {time_s:.1f} s ({time_s / first[0]:.1f}×), "
            f"peak {peak_mb:.0f} MB ({peak_mb / first[1]:.2f}×)",
            flush=True,
        )


if __name__ == "__main__":
    main()
