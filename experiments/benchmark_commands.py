"""Time and memory of the commands on very large photos, and how well ``predict`` fills the cores.

TORCHSAL_DATA=DATA python -m experiments.photo_files [--model NAME] [large | folder]
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image
from skimage import data

import torchsal
from experiments.datasets import data_folder
from torchsal.apps import process_files
from torchsal.data import find_images

SIZES = {"12000x400": (12000, 400), "5 MP": (2739, 1826), "50 MP": (8660, 5774)}
COMMANDS = ["predict", "predict --write overlay", "cutout", "crop --aspect 1:1", "retarget --size 50%x100%"]


def seconds_and_memory(*arguments: object) -> str:
    """The processor time and peak resident memory of one command, start-up included."""
    process = subprocess.Popen([sys.executable, "-m", "torchsal", *map(str, arguments), "--quiet"])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def save_photos(scratch: Path) -> None:
    for name, size in SIZES.items():
        Image.fromarray(data.coffee()).resize(size).save(scratch / f"{name}.jpg")


def large_photos(model: str, scratch: Path) -> None:
    with ProcessPoolExecutor(1) as pool:  # this process's peak memory would count towards its children's
        pool.submit(save_photos, scratch).result()
    print(f"| command | {' | '.join(SIZES)} |\n|---|{'---|' * len(SIZES)}")
    for command in COMMANDS:
        verb, *options = command.split()
        options += ["--model", model, "--out", str(scratch / "out")]
        cells = [seconds_and_memory(verb, scratch / f"{name}.jpg", *options) for name in SIZES]
        print(f"| `{command}` | {' | '.join(cells)} |")


@torch.inference_mode()
def folder_of_photos(name: str, scratch: Path) -> None:
    folder = data_folder("SOD") / "images"
    model, cores = torchsal.create_model(name), len(os.sched_getaffinity(0))
    torch.set_num_threads(1)
    seconds: Counter[str] = Counter()

    def timed(stage, call, *arguments):
        start = time.perf_counter()
        result = call(*arguments)
        seconds[stage] += time.perf_counter() - start
        return result

    for path in find_images(folder):
        saliency = timed("model", model, timed("decoding", torchsal.read_image, path)[None])
        timed("writing", torchsal.write_image, saliency[0], scratch / "one" / f"{path.stem}.png")
    ideal = seconds.total() / cores
    torch.set_num_threads(cores)
    overlapped = f"overlapped on {cores} cores"
    timed(overlapped, lambda: process_files(model, folder, scratch / "all", progress=False))
    cells = [f"{value:.2f} s" for value in seconds.values()]
    print(f"| {' | '.join(seconds)} | over the ideal |\n|{'---|' * 5}")
    print(f"| {' | '.join(cells)} | {seconds[overlapped] / ideal:.2f} |")


if __name__ == "__main__":
    parts = {"large": large_photos, "folder": folder_of_photos}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="fused")
    parser.add_argument("part", nargs="?", choices=parts)
    arguments = parser.parse_args()
    for part in [arguments.part] if arguments.part else parts:
        with TemporaryDirectory() as scratch:
            parts[part](arguments.model, Path(scratch))
