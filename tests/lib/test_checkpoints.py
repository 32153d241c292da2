import shutil

import pytest

from shiwake.lib.checkpoints import checkpointing
from shiwake.lib.progress import Epoch, listening
from tests import tiny


@pytest.mark.parametrize("method", ["adacos", "same-label"])
def test_a_resumed_training_makes_the_model_of_an_unbroken_one(tmp_path, tiny_encoder, method):
    kept, epochs, settings = [], [], {"method": method, "tuning": {"epochs": 4}}
    with checkpointing(lambda folder: kept.append(shutil.copytree(folder, tmp_path / str(len(kept)))), 0):
        unbroken = tiny.train(tmp_path / "unbroken", tiny_encoder, **settings)
    with checkpointing(lambda _: None, 0, kept[1]), listening(epochs.append):
        resumed = tiny.train(tmp_path / "resumed", tiny_encoder, **settings)

    assert [event.number for event in epochs if isinstance(event, Epoch)] == [3, 4]
    assert resumed.held_out.tolist() == unbroken.held_out.tolist()
