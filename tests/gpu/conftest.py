"""These tests need a CUDA GPU, and only the libraries that lib/ imports. Without a GPU they fail."""

import pytest
import torch

from shiwake.lib.index import has_gpu


@pytest.fixture(autouse=True)
def gpu():
    assert torch.cuda.is_available(), "torch sees no GPU"
    assert has_gpu(), "FAISS sees no GPU"
