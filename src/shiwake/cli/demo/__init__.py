"""`shiwake demo`.

The enquiries beside this file are synthetic and model-labelled: a language model wrote and labelled them.
They show how the parts work together, and measure nothing.
"""

from pathlib import Path

from shiwake.cli.terminal import say, show_table, showing_progress
from shiwake.cli.training import show_training, show_verdict

NAME = "demo"
NEXT_STEPS = """\
See the run, its metrics and the model:
  {shiwake} ui
Use your own file, with columns named text and label:
  {shiwake} train labelled.csv --name support
  {shiwake} classify dump.csv --model support --out sorted.csv"""


def demo() -> None:
    """Train on built-in Japanese and English enquiries, then sort new ones."""
    import shutil
    import sys

    import pyarrow.parquet as pq

    from shiwake.flows.classify import classify
    from shiwake.flows.run import orchestrated
    from shiwake.flows.train import train
    from shiwake.tasks.home import home

    here, out = Path(__file__).parent, home("demo") / "sorted.parquet"
    say("Training on synthetic, model-labelled support enquiries, through Prefect, Ray Train and MLflow.")
    with showing_progress(), orchestrated():
        made = train(str(here / "enquiries.tsv"), NAME, engine="ray")
        classify(str(here / "new.tsv"), made.ref, str(out))
    show_training(made)
    show_verdict(made)

    say("")
    say("New texts, sorted by their nearest neighbours in a FAISS index:")
    rows = [
        (row["text"], row["label"] or "(unknown)", row["nearest_label"], f"{row['p_value']:.2f}")
        for row in pq.read_table(out).to_pylist()
    ]
    show_table(("Text", "Class", "Nearest class", "p-value"), rows)
    for line in NEXT_STEPS.format(shiwake="shiwake" if shutil.which("shiwake") else sys.argv[0]).splitlines():
        say(line)
