"""Measure the tables of scores in docs/results.md and docs/methods.md, and write them there."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from torch import nn

import torchsal
from experiments.accuracy import ablate_deep, baselines, slic_accuracy
from experiments.accuracy.scoring import Scorer
from experiments.common.tables import publish, table
from experiments.train_shipped import ABLATIONS, train

Row = tuple[str, Callable[[], nn.Module]]
UNTRAINED = ["svm", "svm-global", "hypergraph", "chm", "submodular"]
VAL = [("DUTS-val", "max_f"), ("DUTS-val", "mae"), ("DUTS-val", "voc_overlap")]
SHORT = [("DUTS-val", "max_f"), ("ECSSD", "max_f"), ("SOD", "max_f"), ("SOD", "voc_overlap")]
FULL = [("ECSSD", key) for key in ("max_f", "max_f_of_mean_pr", "mae", "iou")]
FULL += [("SOD", key) for key in ("max_f", "max_f_of_mean_pr", "mae", "voc_overlap")]


def model(name: str, **options: Any) -> Row:
    label = ", ".join([f"`{name}`", *(f"`{key}={value}`" for key, value in options.items())])
    return label, partial(torchsal.create_model, name, **options)


def scores_table(score: Scorer, columns: list[tuple[str, str]], rows: list[Row]) -> str:
    header = ["", *(f"{data} {key}" for data, key in columns)]
    return table(
        header, ([label, *(score(label, build, data)[key] for data, key in columns)] for label, build in rows)
    )


def models(score: Scorer) -> str:
    rows = [("centre blob", baselines.CentreBlob), *map(model, UNTRAINED)]
    rows += [
        model("chm", weights="tuned"),
        model("submodular", weights="tuned"),
        *map(model, [name for name in torchsal.list_models() if name not in UNTRAINED]),
    ]
    return scores_table(score, FULL, rows)


def fused_layers(score: Scorer) -> str:
    rows = [
        (label, lambda run=run: torchsal.load_model(train(*run), views=[[14, 64]]))
        for label, run in ABLATIONS.items()
    ]
    return scores_table(score, [*VAL[:2], ("ECSSD", "max_f"), ("ECSSD", "mae")], rows)


def paper_presets(score: Scorer) -> str:
    return scores_table(score, SHORT, [model(name, preset="paper") for name in UNTRAINED])


def chm_parts(score: Scorer) -> str:
    rows = [
        model("chm"),
        model("chm", hard=True),
        ("the SVM map alone", model("chm", hypergraph_weight=1e-8)[1]),
        ("the hypergraph map alone", model("chm", hypergraph_weight=1e8)[1]),
        ("the pairwise measure of eq. 6 alone", baselines.propagated_pairwise),
        ("a centre blob alone", baselines.propagated_blob),
        ("border seeds alone", baselines.propagated_border),
    ]
    return scores_table(score, SHORT, rows)


def submodular_parts(score: Scorer) -> str:
    no_priors = model("submodular", centre_prior=0, colour_prior=0, face_prior=0)[1]
    rows = [model("submodular"), model("submodular", hard=True)]
    return scores_table(
        score, SHORT, [*rows, ("no priors", no_priors), ("its prior map alone", baselines.PriorAlone)]
    )


def departures(score: Scorer, changes: dict[str, list[dict[str, Any]]]) -> str:
    rows = [model(name, **options) for name, each in changes.items() for options in [{}, *each]]
    return scores_table(score, VAL, rows)


LI_DEPARTURES = {
    "svm": [{"stride": 2}],
    "svm-global": [{"kernel": "linear", "c": 3}],
    "hypergraph": [
        {"border_weight": 1},
        {"rectify": False},
        {"per_length": False},
        {"weak_edge": 0},
        {"position_scale": 0},
        {"feature_scales": [1] * 8},
        {"queries": 196},
    ],
    "chm": [{"border_svm": 0}, {"border_seeds": 0}, {"border_links": 0}, {"sharpness": 0}],
}
JIANG_DEPARTURES = {
    "submodular": [
        {"candidates": 80},
        {"cost": 5},
        {"theta": 0.05},
        {"z": 0.1},
        {"colour_prior": 1},
        {"centre_spread": 2},
        {"prior_power": 0},
        {"smooth_space": 0},
        {"sharpness": 0},
    ]
}
TABLES: dict[str, tuple[str, Callable[[Scorer], str]]] = {
    "models": ("results.md", models),
    "fused-layers": ("results.md", fused_layers),
    "deep-layers": ("results.md", lambda _: ablate_deep.compare()),
    "outlines": (
        "results.md",
        lambda _: import_module("experiments.accuracy.outlines").compare(),
    ),  # needs the peers
    "slic": ("results.md", lambda _: slic_accuracy.compare()),
    "paper-presets": ("methods.md", paper_presets),
    "chm-parts": ("methods.md", chm_parts),
    "li-departures": ("methods.md", partial(departures, changes=LI_DEPARTURES)),
    "submodular-parts": ("methods.md", submodular_parts),
    "jiang-departures": ("methods.md", partial(departures, changes=JIANG_DEPARTURES)),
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
