"""Time and memory of the commands."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

import numpy as np
from PIL import Image, ImageChops
from skimage import data

from experiments.common.datasets import data_folder
from experiments.common.tables import table
from torchsal.data import find_images

SIZES = {"400x300": (400, 300), "50 MP": (8660, 5774)}
COMMANDS = ["predict", "cutout", "crop --aspect 1:1", "retarget --size 50%x100%"]
IMPORT = """
import time, torch
start = time.perf_counter()
import torchsal
torchsal.create_model()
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
        seconds = sorted(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(3))[1]
        rows.append(["importing torchsal and creating the model, after `import torch`", f"{seconds:.2f}"])
    for verb in [verb for verb in ("predict", "evaluate") if only in (None, verb)]:
        folder = data_folder("SOD")
        with TemporaryDirectory() as out:
            source = [folder / "images"] if verb == "predict" else ["--data", folder]
            command = [sys.executable, "-m", "torchsal", verb, *source, "--out", out]
            seconds = timeit(partial(subprocess.run, command, check=True, capture_output=True), number=1)
        rows.append([f"`torchsal {verb}` on SOD's 300 photos", f"{seconds:.1f}"])
    if only in (None, "folder"):
        rows += _large_folder()
    return table(["", "seconds"], rows)


def _large_folder() -> list[list[str]]:
    """SOD's first photos, enlarged and given a sensor's grain, without which files are too easy to pack."""
    rows, grain = [], np.random.default_rng(0).integers(0, 5, (3000, 4000, 3), np.uint8)
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "photos")).mkdir()
        for path in find_images(data_folder("SOD") / "images")[:50]:
            large = Image.open(path).convert("RGB").resize((4000, 3000), Image.Resampling.BILINEAR)
            ImageChops.add(large, Image.fromarray(grain)).save(folder / f"{path.stem}.jpg", quality=92)
        for verb in ("predict", "cutout"):
            command = [sys.executable, "-m", "torchsal", verb, folder, "--out", Path(scratch, verb)]
            before, start = sum(os.times()[2:4]), time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            busy = (sum(os.times()[2:4]) - before) / seconds / os.cpu_count()
            rows.append(
                [f"`torchsal {verb}` on 50 JPEGs of 12 MP", f"{seconds:.1f}, with the cores {busy:.0%} busy"]
            )
    return rows


def large_photos(only: str | None) -> str:
    """Processor time and peak resident memory for one JPEG, start-up included."""
    rows = []
    with TemporaryDirectory() as scratch:
        for name, size in SIZES.items():
            Image.fromarray(data.coffee()).resize(size).save(f"{scratch}/{name}.jpg")
        for command in [command for command in COMMANDS if only in (None, command.split()[0])]:
            verb, *options = command.split()
            runs = [[verb, f"{scratch}/{name}.jpg", *options, f"--out={scratch}/{verb}"] for name in SIZES]
            rows.append([f"`{command}`", *map(_seconds_and_memory, runs)])
    return table(["", *SIZES], rows)


def _seconds_and_memory(arguments: list[str]) -> str:
    command = [sys.executable, "-m", "torchsal", *arguments, "--quiet"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.check_output([sys.executable, "-c", USAGE, *command], env=one_thread, text=True).strip()
