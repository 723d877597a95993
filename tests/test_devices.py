"""Scores, Lightning and the applications under the stand-ins for GPUs."""

from contextlib import nullcontext

import pytest
import torch
from torch.testing import assert_close

import torchsal
from tests.devices import like_deterministic_cuda, like_mps
from tests.toys import Toy, make_data
from torchsal.apps import Selector, crop, cutout, retarget
from torchsal.functional import grid_edges, sparse_harmonic_solve
from torchsal.lightning import SaliencyDataModule, SaliencyModule, evaluate, fit
from torchsal.metrics import PRCurve, SaliencyScores

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DEVICE = torch.device("cpu")  # to the stand-in, what is moved here is on the GPU
STAND_INS = [like_mps, like_deterministic_cuda]


@pytest.mark.parametrize("stand_in", STAND_INS)
def test_every_score_is_the_same(stand_in):
    maps, (masks, ignore) = torch.rand(2, 1, 6, 8), torch.rand(2, 2, 1, 12, 16) < 0.3

    def scores():
        return [metric.to(DEVICE)(maps, masks, ignore) for metric in (SaliencyScores(curves=True), PRCurve())]

    with stand_in():
        found = scores()
    assert_close(found, scores(), atol=0, rtol=0)


@pytest.mark.parametrize("stand_in", STAND_INS)
def test_fit_trains_the_same_weights(stand_in, tmp_path):
    folder, states = make_data(tmp_path / "data", 3), []
    for context in (nullcontext, stand_in):
        model, data = Toy(), SaliencyDataModule(folder, folder, size=(8, 8))
        options = {"max_epochs": 1, "enable_progress_bar": False, "deterministic": context is STAND_INS[1]}
        with context():
            fit(SaliencyModule(model, lr=0.1), data, tmp_path / context.__name__, **options)
        states.append(model.state_dict())
    assert_close(*states)
    assert not torch.equal(model.mix.weight, Toy().mix.weight)


def test_evaluate_gives_the_same_scores_without_float64(tmp_path):
    folder, methods = make_data(tmp_path / "data", 2), {"toy": Toy()}
    with like_mps():
        found = evaluate(methods, folder, tmp_path / "mps", enable_progress_bar=False)
    assert found == evaluate(methods, folder, tmp_path / "cpu", enable_progress_bar=False)


@torch.no_grad()
def test_the_applications_give_the_same_pictures_without_float64(photos):
    image, model = photos[1, :, :60, 40:120], torchsal.create_model("fused-fast")

    def pictures():
        chosen = Selector(image, model)(keep=[(30, 25)], drop=[(75, 5)], box=(5, 2, 70, 60))
        narrow = retarget(image, chosen, width=76, height=60, protect=chosen > 0.5)
        return chosen, cutout(image, chosen, "relative"), crop(image, chosen, aspect=1), narrow

    with like_mps():
        found = pictures()
    for picture, expected in zip(found, pictures(), strict=True):
        assert picture.shape == expected.shape and (picture - expected).abs().mean() < 1e-3


@pytest.mark.parametrize("stand_in", STAND_INS)
def test_the_sparse_solve_is_the_same(stand_in):
    inputs = grid_edges(4, 5), torch.rand(31), torch.rand(20, 2), torch.arange(20) % 7 == 0
    with stand_in():
        found = sparse_harmonic_solve(*inputs)
    assert_close(found, sparse_harmonic_solve(*inputs))
