"""These tests need a CUDA GPU, and only the libraries that lib/ imports. Without a GPU they fail."""

import pytest
import torch

from shiwake.lib.index import has_gpu
from tests import tiny


@pytest.fixture(autouse=True)
def gpu():
    assert torch.cuda.is_available(), "torch sees no GPU"
    assert has_gpu(), "FAISS sees no GPU"


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return tiny.write_encoder(tmp_path_factory.mktemp("encoder"))
