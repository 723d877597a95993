"""Measure the tables of scores in docs/results.md and docs/methods.md, and write them there."""

import argparse
from collections.abc import Callable

from experiments.accuracy import (
    ablate_context,
    ablate_deep,
    baselines,
    cutouts,
    few_shot,
    labelfree,
    outlines,
    papers,
    robustness,
    slic_accuracy,
)
from experiments.accuracy.rows import every_model, scores_table
from experiments.accuracy.scoring import Scorer
from experiments.common.tables import publish

COLUMNS = [(data, key) for data in ("ECSSD", "DUTS-TE") for key in ("max_f", "max_f_of_mean_pr", "mae")]
COLUMNS += [("SOD", "max_f"), ("SOD", "mae")]


def models(score: Scorer) -> str:
    rows = [("centre blob", baselines.CentreBlob), *every_model()]
    return scores_table(score, [*COLUMNS, ("ECSSD", "iou")], rows)


TABLES: dict[str, tuple[str, Callable[[Scorer], str]]] = {
    "models": ("results.md", models),
    "deep-layers": ("results.md", lambda _: ablate_deep.compare()),
    "outlines": ("refiner.md", lambda _: outlines.compare()),
    "robustness": ("results.md", lambda _: robustness.compare()),
    "cutouts": ("results.md", lambda _: cutouts.compare()),
    "context": ("results.md", lambda _: ablate_context.compare()),
    "labelfree": ("self-training.md", labelfree.beside_peers),
    "labelfree-layers": ("self-training.md", lambda _: labelfree.ablate()),
    "few-shot": ("few-shot.md", lambda _: few_shot.compare()),
    "slic": ("results.md", lambda _: slic_accuracy.compare()),
    **{name: ("methods.md", make) for name, make in papers.TABLES.items()},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}; all by default")
    parser.add_argument("--reuse", action="store_true", help="keep the scores that out/scores already holds")
    arguments = parser.parse_args()
    score = Scorer(arguments.reuse)
    for name in arguments.tables or TABLES:
        page, make = TABLES[name]
        text = make(score)
        print(f"{name}\n{text}\n", flush=True)
        publish(page, name, text)


if __name__ == "__main__":
    main()
