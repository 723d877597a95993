"""Time and memory of the commands, and how well ``predict`` fills the cores."""

import os
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

import torch
from PIL import Image
from skimage import data

import torchsal
from experiments.common.datasets import data_folder
from experiments.common.tables import table
from torchsal.apps import process_files
from torchsal.data import find_images

SIZES = {"12000x400": (12000, 400), "5 MP": (2739, 1826), "50 MP": (8660, 5774)}
COMMANDS = ["predict", "predict --write overlay", "cutout", "crop --aspect 1:1", "retarget --size 50%x100%"]
IMPORT = """
import time, torch
start = time.perf_counter()
import torchsal
torchsal.create_model("chm")
print(time.perf_counter() - start)
"""
# A child's peak memory starts from its parent's, so a small process stands between.
USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB")
"""


def whole_commands(only: str | None) -> str:
    """Whole processes on all cores, start-up included."""
    rows = []
    if only in (None, "import"):
        seconds = sorted(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(5))[2]
        rows.append(["importing torchsal and creating `chm`, beyond `import torch`", f"{seconds:.2f}"])
    for verb in [verb for verb in ("predict", "evaluate") if only in (None, verb)]:
        folder = data_folder("SOD")
        with TemporaryDirectory() as out:
            source = [folder / "images"] if verb == "predict" else ["--data", folder]
            command = [sys.executable, "-m", "torchsal", verb, *source, "--model", "fused", "--out", out]
            seconds = timeit(partial(subprocess.run, command, check=True, capture_output=True), number=1)
        rows.append([f"`torchsal {verb}` with `fused` on SOD's 300 photos", f"{seconds:.1f}"])
    return table(["", "seconds"], rows)


def large_photos(only: str | None) -> str:
    """Processor time and peak resident memory for one JPEG, start-up included."""
    rows = []
    with TemporaryDirectory() as scratch:
        for name, size in SIZES.items():
            Image.fromarray(data.coffee()).resize(size).save(f"{scratch}/{name}.jpg")
        for command in [command for command in COMMANDS if only in (None, command.split()[0])]:
            verb, *options = command.split()
            runs = [[verb, f"{scratch}/{name}.jpg", *options, f"--out={scratch}/out"] for name in SIZES]
            rows.append([f"`{command}`", *map(_seconds_and_memory, runs)])
    return table(["", *SIZES], rows)


def _seconds_and_memory(arguments: list[str]) -> str:
    command = [sys.executable, "-m", "torchsal", *arguments, "--quiet"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.check_output([sys.executable, "-c", USAGE, *command], env=one_thread, text=True).strip()


def overlap(only: str | None) -> str:
    """The stages one after another on one thread, then ``process_files`` on all cores."""
    rows, cores = [], os.cpu_count() or 1
    for name in [name for name in ("chm", "fused", "fused-fast") if only in (None, name)]:
        with TemporaryDirectory() as scratch:
            *stages, together = _stage_seconds(torchsal.create_model(name), Path(scratch), cores)
        cells = [*stages, together, together / (sum(stages) / cores)]
        rows.append([f"`{name}`", *(f"{cell:.2f}" for cell in cells)])
    return table(["", "decoding", "model", "writing", "`predict`", "over their sum a core"], rows)


@torch.inference_mode()
def _stage_seconds(model: torch.nn.Module, scratch: Path, cores: int) -> list[float]:
    folder = data_folder("SOD") / "images"
    seconds: Counter[str] = Counter()

    def timed(stage, call, *arguments):
        start = time.perf_counter()
        result = call(*arguments)
        seconds[stage] += time.perf_counter() - start
        return result

    for path in find_images(folder):
        saliency = timed("model", model, timed("decoding", torchsal.read_image, path)[None])
        timed("writing", torchsal.write_image, saliency[0], scratch / "one" / f"{path.stem}.png")
    torch.set_num_threads(cores)
    timed("together", lambda: process_files(model, folder, scratch / "all", progress=False))
    torch.set_num_threads(1)
    return list(seconds.values())
