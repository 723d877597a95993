"""Measure the tables of docs/performance.md, and write them there. Run nothing else meanwhile."""

import argparse
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

import torch

from experiments import benchmark_modules as modules
from experiments import benchmark_peers as peers
from experiments import benchmark_sparse
from experiments.datasets import data_folder
from experiments.tables import publish, table
from experiments.timing import median_seconds, yardstick

IMPORT = """
import time, torch
start = time.perf_counter()
import torchsal
torchsal.create_model("chm")
print(time.perf_counter() - start)
"""


def commands(only: str | None) -> str:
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
            seconds = median_seconds(partial(subprocess.run, command, check=True, capture_output=True), 0, 0)
        rows.append([f"`torchsal {verb}` with `fused` on SOD's 300 photos", f"{seconds:.1f}"])
    return table(["", "seconds"], rows)


TABLES: dict[str, Callable[[str | None], str]] = {
    "models": lambda only: (
        f"Y is about {1000 * yardstick():.0f} ms here.\n\n{modules.interfaces(modules.model_subjects(only))}"
    ),
    "layers": lambda only: modules.interfaces(modules.layer_subjects(only)),
    "sizes": modules.sizes,
    "growth": modules.growth,
    "solvers": peers.solvers,
    "slic": peers.slic_accuracy,
    "sparse": lambda _: benchmark_sparse.table(),
    "commands": commands,
    "compiled": modules.compiled,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}; all by default")
    parser.add_argument(
        "--only", metavar="ROW", help="one model, layer or function; it is printed, not written"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.tables or TABLES:
        text = TABLES[name](arguments.only)
        print(f"{name}\n{text}\n", flush=True)
        if arguments.only is None:
            publish("performance.md", name, text)


if __name__ == "__main__":
    main()
