import pytest
import torch

from torchsal.nn import Fraction, HarmonicProfits, Positive, paper_parameters


@pytest.mark.parametrize("sign", [1, -1])
def test_no_step_leaves_the_valid_range(sign):
    layer = HarmonicProfits()
    (sign * (layer.theta() + layer.z())).backward()
    torch.optim.SGD(layer.parameters(), 1e30).step()
    assert 0 < layer.theta() < 1 and 0 < layer.z() < torch.inf


def test_parameters_read_in_the_papers_units():
    values = {name: value.item() for name, value in paper_parameters(HarmonicProfits(0.05, 0.1)).items()}
    assert values == pytest.approx({"theta": 0.05, "z": 0.1})


@pytest.mark.parametrize(
    ("kind", "value"), [(Positive, 0), (Positive, [1, -1]), (Fraction, 1), (Fraction, 0)]
)
def test_an_invalid_start_is_refused(kind, value):
    with pytest.raises(ValueError, match="expected"):
        kind(value)
