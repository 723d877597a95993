import json
from copy import deepcopy

import pytest
import torch

from tests.toys import Toy, make_data
from torchsal import create_model
from torchsal.data.datasets import SaliencyDataset
from torchsal.data.pairs import find_pairs
from torchsal.lightning import evaluate
from torchsal.metrics import SaliencyScores

QUIET = {"enable_progress_bar": False}


def test_the_callers_model_is_left_as_it_was(tmp_path):
    model = Toy()
    before = deepcopy(model.state_dict())
    evaluate(
        {"toy": model}, make_data(tmp_path / "data", 1), tmp_path / "out", precision="bf16-true", **QUIET
    )
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert model.training


def test_batches_on_threads_score_as_one_photo_at_a_time(tmp_path):
    model, folder = create_model("hypergraph", size=32, grid=8, queries=24), make_data(tmp_path / "data", 16)
    expected, threads = SaliencyScores(), torch.get_num_threads()
    for image, mask in SaliencyDataset(find_pairs(folder)):
        expected.update(model(image[None]), mask[None])
    torch.set_num_threads(2)
    try:
        scores = evaluate({"li": model}, {"A": folder}, tmp_path / "out", **QUIET)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    expected = {key: value.item() for key, value in expected.compute().items()}
    assert scores["A"]["li"] == pytest.approx(expected | {"empty_masks": 0}, abs=1e-4)


def test_a_failure_on_a_later_set_leaves_the_earlier_report_whole(tmp_path):
    class Fickle(Toy):
        def forward(self, images):
            return super().forward(images) * (1 if images.size(-1) == 32 else torch.nan)

    sets, out = [make_data(tmp_path / name, count) for name, count in (("a", 1), ("b", 2))], tmp_path / "out"
    (out / "a").mkdir(parents=True)
    (out / "a" / "metrics.json").write_text(json.dumps(earlier := {"images": 9, "empty_masks": 0}))
    with pytest.raises(ValueError, match=r"fickle, on 1: .*nan"):
        evaluate({"fickle": (model := Fickle())}, sets, out, overwrite=True, **QUIET)
    assert json.loads((out / "a" / "metrics.json").read_text()) == earlier
    assert {path.name for path in out.rglob("*")} <= {"a", "metrics.json", ".lock"}
    assert model.training
