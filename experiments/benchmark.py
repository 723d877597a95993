"""Measure the tables of docs/performance.md, and write them there. Run nothing else meanwhile."""

import argparse
from collections.abc import Callable

import torch

from experiments.benchmarks import commands, modules, peers, sparse
from experiments.benchmarks.compiled import compiled
from experiments.benchmarks.subjects import GRAPH_LAYERS, IMAGE_LAYERS, MODELS, subjects
from experiments.common.tables import publish
from experiments.common.timing import best_of, yardstick

TABLES: dict[str, Callable[[str | None], str]] = {
    "models": lambda only: (
        f"{modules.interfaces(subjects(MODELS, only))}\n\n"
        f"Y is about {1000 * best_of(yardstick)[0]:.0f} ms here."
    ),
    "layers": lambda only: modules.interfaces(subjects(IMAGE_LAYERS | GRAPH_LAYERS, only)),
    "sizes": modules.sizes,
    "growth": modules.growth,
    "solvers": peers.solvers,
    "sparse": lambda _: sparse.tables(),
    "commands": commands.whole_commands,
    "overlap": commands.overlap,
    "compiled": compiled,
}
ON_REQUEST = {"large-photos": commands.large_photos, "pooling": peers.pooling}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables",
        nargs="*",
        metavar="TABLE",
        help=f"of {', '.join(TABLES)}, all by default; or {', '.join(ON_REQUEST)}",
    )
    parser.add_argument(
        "--only", metavar="ROW", help="one model, layer or function; it is printed, not written"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.tables or TABLES:
        text = (TABLES | ON_REQUEST)[name](arguments.only)
        print(f"{name}\n{text}\n", flush=True)
        if arguments.only is None:
            publish("performance.md", name, text)


if __name__ == "__main__":
    main()
