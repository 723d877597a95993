"""Measure the tables of docs/performance.md, and write them there. Run nothing else meanwhile."""

import argparse
from collections.abc import Callable
from functools import partial

import torch

from experiments.benchmarks import applications, commands, peers, sparse
from experiments.benchmarks.compiled import compiled
from experiments.benchmarks.exports import exports
from experiments.benchmarks.machine import machine
from experiments.benchmarks.modules import costs
from experiments.benchmarks.subjects import FEATURE_LAYERS, GRAPH_LAYERS, IMAGE_LAYERS, MODELS
from experiments.common.tables import publish

type Table = Callable[[str | None], str]  # from the name of its one wanted row, or None for all

PUBLISHED: dict[str, Table] = {
    "machine": lambda _: machine(),
    "models": partial(costs, MODELS),
    "exports": exports,
    "image-layers": partial(costs, IMAGE_LAYERS),
    "feature-layers": partial(costs, FEATURE_LAYERS),
    "graph-layers": partial(costs, GRAPH_LAYERS),
    "sparse": lambda _: sparse.growth(),
    "applications": applications.costs,
    "commands": commands.whole_commands,
    "large-photos": commands.large_photos,
    "solvers": peers.solvers,
    "random-walker": lambda _: sparse.beside_random_walker(),
}
PRINTED: dict[str, Table] = {"compiled": compiled, "pooling": peers.pooling}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables",
        nargs="*",
        metavar="TABLE",
        help=f"of {', '.join(PUBLISHED)}, all by default; or {', '.join(PRINTED)}, which are only printed",
    )
    parser.add_argument(
        "--only", metavar="ROW", help="one model, layer or function; it is printed, not written"
    )
    parser.add_argument(
        "--reuse-exports", action="store_true", help="time the files that an earlier run left in out/"
    )
    arguments = parser.parse_args()
    tables = PUBLISHED | PRINTED | {"exports": partial(exports, reuse=arguments.reuse_exports)}
    if unknown := [name for name in arguments.tables if name not in tables]:
        parser.error(f"unknown table {unknown[0]!r}; expected one of {', '.join(tables)}")
    torch.set_num_threads(1)
    for name in arguments.tables or PUBLISHED:
        text = tables[name](arguments.only)
        print(f"{name}\n{text}\n", flush=True)
        if arguments.only is None and name in PUBLISHED:
            publish("performance.md", name, text)


if __name__ == "__main__":
    main()
