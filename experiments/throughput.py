"""Images a second in large batches, on any device.

python -m experiments.throughput --device cuda --batch 1024
"""

import argparse

import torch
from torch.utils.benchmark import Timer

from experiments.benchmarks.subjects import MODELS, Size
from experiments.common.tables import table


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=["chm", "submodular", "compact", "fused-fast"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, default=32)
    arguments = parser.parse_args()
    rows = []
    for name, model, inputs in (next(MODELS.subjects(name)) for name in arguments.models):
        (images,) = inputs(Size(arguments.batch))
        names = {"model": model.to(arguments.device), "images": images.to(arguments.device)}
        timer = Timer("model(images)", globals=names, num_threads=torch.get_num_threads())  # waits for a GPU
        rows.append([f"`{name}`", f"{arguments.batch / timer.blocked_autorange(min_run_time=2).median:.0f}"])
    print(table(["", "images a second"], rows))


if __name__ == "__main__":
    main()
