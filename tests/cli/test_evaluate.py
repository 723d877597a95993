import csv
import json
import shutil

import pytest
import torch
from PIL import Image

from tests import toys
from torchsal import __version__, create_model, read_image, read_mask, save_weights, write_image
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


def test_several_sets_get_a_report_each_and_one_table(tmp_path):
    toys.make_data(tmp_path / "other", 2, "a", "b")
    shutil.copytree("data/masks", "oracle/data")
    shutil.copytree("other/b", "oracle/a")
    sets = ["--data", "other/a,masks=other/b,label=../B"]
    assert evaluate(*sets, "--model", "toy,label=Toy", "--maps", "oracle/{set}", "--scores", "[mae,iou]") == 0
    report = tmp_path / "report"
    first, second = (json.loads((report / name / "metrics.json").read_text()) for name in ("data", "_._B"))
    assert (first["Toy"]["images"], second["Toy"]["images"], second["oracle"]["mae"]) == (3, 2, 0)
    toy = [f"{scores['Toy'][key]:.3f}" for scores in (first, second) for key in ("mae", "iou")]
    assert (report / "table.md").read_text("utf-8").splitlines()[2:] == [
        f"| Toy | {' | '.join(toy)} |",
        "| oracle | **0.000** | **1.000** | **0.000** | **1.000** |",
    ]
    mae = rows(report / "data" / "differences.csv")[0]
    assert (mae["method"], mae["baseline"], mae["score"]) == ("oracle", "Toy", "mae")
    assert float(mae["low"]) < float(mae["difference"]) < float(mae["high"]) < 0
    assert float(mae["difference"]) == pytest.approx(-first["Toy"]["mae"], abs=1e-6)
    assert (report / "data" / "pr_curve.pdf").read_bytes().startswith(b"%PDF")


def test_the_protocol_is_obeyed_and_recorded_and_sizes_are_told_apart(tmp_path):
    for name, rows_of_object in (("small", 1), ("large", 8)):
        mask = torch.zeros(1, 20, 8)
        mask[:, :rows_of_object], mask[:, 16:] = 1, 128 / 255
        write_image(mask, f"truth/{name}.png")
        write_image(torch.where(mask == 128 / 255, 1, 0.2 * mask), f"faint/{name}.png")
    options = ["--masks", "truth", "--maps", "faint", "--ignore", "128", "--min_max", "false"]
    assert main(["evaluate", *options, "--out", "report"]) == 0
    by_size = {row["size"]: float(row["mae"]) for row in rows(tmp_path / "report" / "by_size.csv")}
    assert by_size == pytest.approx({"small": 0.8 / 16, "large": 0.8 * 8 / 16})
    protocol = json.loads((tmp_path / "report" / "protocol.json").read_text())
    assert [protocol[key] for key in ("torchsal_version", "min_max", "ignore")] == [__version__, False, 128]


@pytest.mark.parametrize("name", ["metrics.json", "table.tex"])
def test_someone_elses_file_is_not_replaced(name, tmp_path, capsys):
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / name).write_text('{"accuracy": 0.9}')
    assert evaluate("--model", "toy") == 1
    assert f"{name} exists and is no known result" in capsys.readouterr().err
    assert (tmp_path / "report" / name).read_text() == '{"accuracy": 0.9}'


def test_a_report_of_other_sets_or_an_edited_one_is_replaced_only_on_request(tmp_path, capsys):
    toys.make_data(tmp_path / "other", 1)
    report, toy = tmp_path / "report", ["--model", "toy"]
    assert evaluate(*toy) == evaluate(*toy, "--data", "other") == 0
    assert {path.name for path in report.glob("[!.]*")} == {"data", "other", "table.md", "table.tex"}
    assert evaluate(*toy) == 1 and "made from another input" in capsys.readouterr().err
    (report / "table.tex").write_text("my own caption")
    assert evaluate(*toy, "--data", "other") == 1 and "has changed since" in capsys.readouterr().err
    assert evaluate(*toy, "--overwrite") == 0
    assert list(report.rglob("metrics.json")) == [report / "metrics.json"] and not (report / "other").exists()


def test_two_sets_never_share_a_folder_of_maps(tmp_path, capsys):
    for name in "ab":
        toys.make_data(tmp_path / name / "test", 1)
    shutil.copytree("a/test/masks", "maps/test")
    assert main(["evaluate", "--data", "a/test", "--data", "b/test", "--maps", "maps"]) == 1
    assert "holds the maps of a/test or of b/test" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["2024.10", "010", "1_000", "0x10", "no", "1e3"])
def test_a_name_in_a_config_stays_as_it_is_written(name, tmp_path, capsys):
    for text in (f"data: {name}", f"data: [{name}]", f"<<: {{data: {name}}}"):
        (tmp_path / "mine.yaml").write_text(f"model: toy\nout: {name}\n{text}")
        assert main(["evaluate", "--config", "mine.yaml"]) == 1
        assert capsys.readouterr().err.endswith(f": '{name}'\n")  # the folder that is not there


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
        (["--model", "toy,label=a", "svm,label=a"], "a name of its own"),
        (["--model", "toy", "--data", "./data"], "two data sets are named"),
        (["--model", "toy", "--data", "data,label=DATA"], "would share the name"),
        (["--model", "toy", "--data", "nowhere"], "nowhere"),
        (["--model", "toy", "--data", "data,ignore=grey"], "expected ignore to be a whole number"),
        (["--model", "toy,invert=true,invert=false"], "each setting once"),
        (["--model", "toy", "--ignore", "255"], "no mask has an object"),
        (["--model", "toy", "--data", "data,label=b", "--masks", "data/masks"], "a --masks for each"),
        (["--maps", "data/masks", "--data", "data,label=b"], "expected the folder data/masks/data"),
        (["--model", "toy", "--trainer.devices", "0"], "devices"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(arguments, message, tmp_path, capsys):
    assert evaluate(*arguments) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "report").exists()
