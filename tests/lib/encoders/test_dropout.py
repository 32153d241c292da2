import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.encoders.dropout import QuickDropout


@given(p=st.floats(0.01, 0.9), seed=st.integers(0, 1000))
def test_each_element_is_dropped_with_that_chance_and_the_rest_make_up_for_it(p, seed):
    torch.manual_seed(seed)
    values = torch.ones(5001, 8, requires_grad=True)
    with QuickDropout():
        result = torch.nn.Dropout(p)(values)
    result.sum().backward()
    is_dropped = (result == 0).double()
    assert is_dropped.mean(0).tolist() == pytest.approx([p] * 8, abs=5 * (p * (1 - p) / 5001) ** 0.5)
    assert (torch.corrcoef(is_dropped.T) - torch.eye(8)).abs().max() < 0.1
    assert result.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    assert values.grad.equal(result)


def test_it_does_nothing_outside_training():
    with QuickDropout():
        assert torch.nn.Dropout(0.5).eval()(torch.ones(9)).tolist() == [1] * 9
