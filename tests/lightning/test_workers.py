"""Loading in other processes, from scripts as users write them."""

import json
import subprocess
import sys
import textwrap

import pytest

from tests.toys import make_data

IMPORTS = """
import json, multiprocessing, pathlib
import torchsal
from pytorch_lightning.callbacks import LambdaCallback
from torchsal.lightning import SaliencyDataModule, SaliencyModule, evaluate, fit
"""
RUN = """
model, alive = torchsal.create_model("fused-fast"), []
note = lambda *_: alive.append(sorted(child.pid for child in multiprocessing.active_children()))
data = SaliencyDataModule(train="data", val="data", size=(16, 16), cache=True, workers=1)
fit(SaliencyModule(model), data, "run", max_epochs=2, callbacks=LambdaCallback(on_validation_batch_end=note))
pathlib.Path("alive.json").write_text(json.dumps(alive))
"""
SCORE = """
assert evaluate({"a": model}, "data", "report", workers=1) == evaluate({"a": model}, "data", "report")
"""
GUARD = """
if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
"""


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(RUN + SCORE, marks=pytest.mark.skipif(sys.platform != "linux", reason="needs a guard")),
        GUARD + textwrap.indent(RUN, "    "),
    ],
    ids=["plain", "spawned"],
)
def test_workers_start_once_and_without_a_warning(tmp_path, body):
    make_data(tmp_path / "data", 2)
    (tmp_path / "script.py").write_text(IMPORTS + body)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    *_, first_epoch, _, second_epoch = json.loads((tmp_path / "alive.json").read_text())
    assert len(first_epoch) == 2 and first_epoch == second_epoch
