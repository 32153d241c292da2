"""Small grids on made-up texts."""

import yaml

from shiwake.tasks.tracking import client
from tests import tiny
from tests.commands import write_labelled

NAMES = ["返品・交換（至急）", "返品/交換(至急)", "$a_b$", "device", "weather"]


def write_grid(folder, encoder, *, n_each=50, **fields):
    write_labelled(folder / "enquiries.csv", tiny.labelled(n_each, tiny.TOPICS, names=NAMES))
    content = {
        "name": "first-try",
        "datasets": ["enquiries.csv"],
        "encoders": [{"use": str(encoder), "name": "tiny"}],
        "methods": ["frozen", "adacos"],
        "protocol": {"known_share": 0.8},
    }
    (folder / "grid.yaml").write_text(yaml.safe_dump(content | fields))
    return folder / "grid.yaml"


def runs(role="cell", status=None):
    """Oldest first."""
    if (experiment := client().get_experiment_by_name("first-try")) is None:
        return []
    found = client().search_runs([experiment.experiment_id], f"tags.`shiwake.role` = '{role}'")
    return [run for run in reversed(found) if status in (None, run.info.status)]
