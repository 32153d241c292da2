from pathlib import Path

import pytest

from shiwake.lib.grid.file import Grid

SHIPPED = Path(__file__).parents[3] / "deployments" / "grids"
GRID = """
name: g
settings: {tuning: {epochs: 1, patience: 1}, int8: false}
resources: {cpus: 2}
datasets: [trec, {use: mr, protocol: cv5, settings: {tuning: {epochs: 2}}}]
encoders: [bigru, {use: org/bert, resources: {gpus: 0.5}}]
methods: [softmax, {use: adacos, settings: {tuning: {patience: 3}}}]
exclude: [{dataset: mr, encoder: org/bert, seed: [1, 2, 3, 4]}]
"""


def test_each_layer_changes_only_its_own_keys():
    cells = {cell.name: cell for cell in Grid.parse(GRID).cells()}
    assert len(cells) == 2 * 2 + 2 * 5 + 2  # trec; mr's five folds with bigru; its first with bert
    first, last = cells["trec / bigru / softmax / 0"], cells["mr / bert / adacos / 0"]
    assert [(c.config.tuning.epochs, c.config.tuning.patience, c.config.int8) for c in (first, last)] == [
        (1, 1, False),
        (2, 3, False),
    ]
    assert [(c.resources.cpus, c.resources.gpus) for c in (first, last)] == [(2, None), (2, 0.5)]
    assert len({cell.key("data") for cell in cells.values()} | {first.key("other data")}) == len(cells) + 1


@pytest.mark.parametrize(
    ("name", "n_cells"),
    [("paper-a", 150), ("paper-a-cpu", 26), ("paper-a-bert-cpu", 6), ("paper-b", 120), ("paper-b-cpu", 36)],
)
def test_the_shipped_grids_have_their_cells(name, n_cells):
    grid = Grid.parse((SHIPPED / f"{name}.yaml").read_bytes())
    assert (grid.name, len(grid.cells())) == (name, n_cells)


def test_a_cell_is_new_when_a_file_that_it_names_changes(tmp_path):
    (tmp_path / "w.vec").write_text("a 1")
    settings = f"{{embedding: {{vectors: {tmp_path / 'w.vec'}}}}}"
    (cell,) = Grid.parse(
        f"{{name: g, datasets: d, encoders: bigru, methods: frozen, settings: {settings}}}"
    ).cells()
    before = cell.key("data")
    assert cell.key("data") == before
    (tmp_path / "w.vec").write_text("a 1 2")
    assert cell.key("data") != before
