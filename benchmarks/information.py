"""Expected word-label mutual information of the public data sets, beside Paper A's table.

python benchmarks/information.py
"""

from common import DATA
from scipy.stats import spearmanr

from shiwake.lib.cleaning import Cleaning
from shiwake.lib.information import measure_information
from shiwake.lib.language import detect_language
from shiwake.lib.rows import Labelled
from shiwake.tasks.catalogue import load_public

PAPER = {
    "sst2": 4.67e-4,
    "mr": 7.16e-4,
    "sst5": 1.59e-3,
    "cr": 1.64e-3,
    "subj": 3.98e-3,
    "trec": 2.12e-2,
    "medweb": 3.84e-2,
}


def main() -> None:
    print("| Data set | Paper | Here, nats |\n|---|---|---|")
    ours = []
    for name, printed in PAPER.items():
        _, texts, labels = Labelled.of(load_public(name, DATA)).usable(Cleaning())
        ours.append(measure_information(texts, labels, detect_language(texts)).expected)
        print(f"| {name} | {printed:.2e} | {ours[-1]:.2e} |")
    print(f"\nRank correlation: {spearmanr(ours, list(PAPER.values())).statistic:.2f}")


if __name__ == "__main__":
    main()
