"""The exported models beside the eager ones."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
from torch import Tensor

import torchsal
from experiments.benchmarks.modules import forward_seconds
from experiments.benchmarks.subjects import MODELS
from experiments.common.tables import table
from experiments.common.timing import best_of, milliseconds, yardstick
from torchsal.exporting.torchscript import read_script, to_script

NAMES = ("chm", "submodular", "compact", "deep-fast")
COMPILED = NAMES[:3]  # each takes minutes
FOLDER = Path(__file__).parents[2] / "out" / "benchmark"


def exports(only: str | None, reuse: bool = False) -> str:
    """Exporting takes most of the time, unless the files of an earlier run are reused."""
    (usual_label, usual), *others = MODELS.sizes.items()
    rows = []
    for name in [name for name in NAMES if only in (None, name)]:
        _, model, inputs = next(MODELS.subjects(name))
        path, package = FOLDER / f"{name}.onnx", FOLDER / f"{name}.pt2"
        for file in [path, package] if name in COMPILED else [path]:
            if not (reuse and file.exists()):
                torchsal.export(model, file, compile=file == package)
        forms = {"TorchScript": read_script(to_script(model)), "ONNX": _in_onnxruntime(path)}
        if name in COMPILED:
            forms["compiled"] = torchsal.load_export(package)
        for form in [model, *forms.values()] * 2:  # TorchScript optimises during its first calls
            forward_seconds(form, inputs(usual))
        cells = {label: [] for label in forms}
        for size in MODELS.sizes.values():
            measures = [partial(forward_seconds, form, inputs(size)) for form in (model, *forms.values())]
            times = best_of(*measures, *[yardstick] * (size == usual), rounds=3 if size == usual else 2)
            for label, seconds in zip(forms, times[1:], strict=False):
                if size == usual:
                    cells[label] += [milliseconds(seconds), f"{seconds / times[-1]:.3f}"]
                cells[label].append(f"{times[0] / seconds:.2f}x")
        rows += [[f"`{name}`", label, *row] for label, row in cells.items()]
    speed_ups = [f"speed-up at {usual_label}", *(f"at {label}" for label, _ in others)]
    return table(["", "format", f"{usual_label}, ms", "Y", *speed_ups], rows)


def _in_onnxruntime(path: Path) -> Callable[[Tensor], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda images: session.run(None, {"images": images.numpy()})
