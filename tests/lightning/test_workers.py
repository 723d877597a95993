"""Loading in other processes, from scripts as users write them."""

import json
import pickle
import subprocess
import sys
import textwrap

import torch
from torch.testing import assert_close

from tests.toys import make_data
from torchsal.lightning import SaliencyDataModule

IMPORTS = """
import json, multiprocessing, pathlib
import torchsal
from pytorch_lightning.callbacks import LambdaCallback
from torchsal.lightning import SaliencyDataModule, SaliencyModule, evaluate, fit
"""
RUN = """
model, alive = torchsal.create_model("svm-global"), []
note = lambda *_: alive.append(sorted(child.pid for child in multiprocessing.active_children()))
data = SaliencyDataModule(train="data", val="data", size=(16, 16), cache=True, workers=1)
fit(SaliencyModule(model), data, "run", max_epochs=2, callbacks=LambdaCallback(on_validation_batch_end=note))
pathlib.Path("alive.json").write_text(json.dumps(alive))
assert evaluate({"a": model}, "data", "report", workers=1) == evaluate({"a": model}, "data", "report")
"""


def first_batch(dataset, collate):
    torch.manual_seed(0)  # for the augmentation
    return collate([dataset[0]])


def test_workers_start_once_and_without_a_warning(tmp_path):
    make_data(tmp_path / "data", 2)
    guarded = 'if __name__ == "__main__":' + textwrap.indent(RUN, "    ")  # as Windows and macOS ask
    (tmp_path / "script.py").write_text(IMPORTS + (RUN if sys.platform == "linux" else guarded))
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    *_, first_epoch, _, second_epoch = json.loads((tmp_path / "alive.json").read_text())
    assert len(first_epoch) == 2 and first_epoch == second_epoch


def test_workers_are_spawned_where_that_is_the_choice_and_can_be_sent_their_set(tmp_path, monkeypatch):
    monkeypatch.setattr("multiprocessing.get_start_method", lambda: "spawn")
    folder = make_data(tmp_path / "data", 2)
    data = SaliencyDataModule(train=folder, val=folder, size=(16, 16), cache=True, workers=1)
    data.setup("fit")
    for loader in (data.train_dataloader(), data.val_dataloader()):
        assert loader.multiprocessing_context.get_start_method() == "spawn"
        sent = loader.dataset, loader.collate_fn
        assert_close(first_batch(*pickle.loads(pickle.dumps(sent))), first_batch(*sent))
