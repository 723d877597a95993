import csv
import json

import pytest
import torch
from PIL import Image

from tests import toys
from torchsal import create_model, read_image, read_mask, save_weights, write_image
from torchsal.cli import main
from torchsal.metrics import KEYS, SaliencyScores
from torchsal.models.registry import MODELS, Registered


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(MODELS, "toy", Registered(toys.Toy))
    toys.make_data(tmp_path / "data", 3)


def evaluate(*arguments):
    return main(["evaluate", "--data", "data", "--out", "report", *arguments])


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_one_model_gets_the_whole_report(tmp_path, capsys):
    Image.new("L", (32, 24)).save("data/masks/0.png")
    assert evaluate("--model", "toy") == 0
    expected = SaliencyScores()
    for index in range(3):
        maps = create_model("toy")(read_image(f"data/images/{index}.jpg")[None])
        expected.update(maps, read_mask(f"data/masks/{index}.png")[None])
    report = tmp_path / "report"
    scores = json.loads((report / "metrics.json").read_text())
    assert list(scores) == ["images", *KEYS, "empty_masks"]
    assert scores == pytest.approx(
        {key: value.item() for key, value in expected.compute().items()} | {"empty_masks": 1}
    )
    assert sum(float(row["mae"]) for row in rows(report / "per_image.csv")) / 3 == pytest.approx(
        scores["mae"], abs=1e-6
    )
    assert max(float(row["f"]) for row in rows(report / "curves.csv")) == pytest.approx(
        scores["max_f"], abs=1e-6
    )
    assert {path.stem for path in report.glob("*.png")} == {"pr_curve", "roc_curve", "f_curve", "best_worst"}
    assert ["max_f", f"{scores['max_f']:.4f}"] in map(str.split, capsys.readouterr().out.splitlines())


def test_models_weights_and_saved_maps_are_compared_in_one_run(tmp_path):
    model = create_model("toy", invert=True)
    save_weights(model, "inverted.pt")
    for index in range(3):
        with torch.no_grad():
            write_image(model(read_image(f"data/images/{index}.jpg")[None])[0], f"saved/{index}.png")
    assert evaluate("--model", "toy", "toy,invert=true", "--maps", "saved", "--model", "inverted.pt") == 0
    scores = json.loads((tmp_path / "report" / "metrics.json").read_text())
    assert list(scores) == ["toy", "toy,invert=true", "inverted.pt", "saved"]
    assert scores["toy,invert=true"] == scores["inverted.pt"] == scores["saved"]
    assert scores["toy"]["auc"] > 0.5 > scores["saved"]["auc"]
    assert len(rows(tmp_path / "report" / "per_image.csv")) == 12


def test_a_report_holds_only_what_this_run_scored(tmp_path):
    assert evaluate("--model", "toy", "toy,invert=true") == 0
    (tmp_path / "report" / "best_worst_notes.png").touch()
    assert evaluate("--model", "toy", "--trainer.limit_test_batches", "2") == 0
    scores = json.loads((tmp_path / "report" / "metrics.json").read_text())
    assert (scores["images"], scores["empty_masks"]) == (2, 0)
    assert [row["image"] for row in rows(tmp_path / "report" / "per_image.csv")] == ["0", "1"]
    assert {path.stem for path in tmp_path.glob("report/best*")} == {"best_worst", "best_worst_notes"}


def test_names_stay_text_and_a_config_is_overridden(tmp_path):
    for folder in ("truth", r"_$\bad$"):
        write_image(read_mask("data/masks/0.png"), tmp_path / folder / "=1+$^^$ 猫.png")
    (tmp_path / "mine.yaml").write_text("masks: truth\nmaps: ['_$\\bad$']\nscores: [mae]\nout: other")
    assert main(["evaluate", "--out", "report", "--config", "mine.yaml"]) == 0
    assert json.loads((tmp_path / "report" / "metrics.json").read_text()) == {
        "images": 1,
        "mae": 0,
        "empty_masks": 0,
    }
    assert rows(tmp_path / "report" / "per_image.csv")[0]["image"] == "'=1+$^^$ 猫"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "tyo"], "unknown model 'tyo'"),
        (["--model", "toy", "--option", "invert"], "expected KEY=VALUE"),
        (["--model", "toy", "svm", "--weights", "a.pt"], "cannot tell which model"),
        (["--model", "toy", "--weights", "data/masks/0.png"], "is not a weight file"),
        (["--maps", "data/images"], "expected a grey saliency map"),
        (["--model", "toy", "--scores", "[f]"], "unknown score 'f'"),
        (["--model", "toy", "--out", "data/masks"], "among the inputs"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(arguments, message, tmp_path, capsys):
    assert evaluate(*arguments) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "report").exists()
