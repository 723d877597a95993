"""The tables of docs/methods.md: the papers' claims, what each part adds, and what each departure buys."""

from collections.abc import Callable
from functools import partial
from typing import Any

from experiments.accuracy import small_objects, steadiness, tuning
from experiments.accuracy.baselines import SEEDS, Explained, propagated
from experiments.accuracy.rows import VAL, Row, model, scores_table
from experiments.accuracy.scoring import Scorer
from experiments.common.tables import table

PRESETS: list[dict[str, Any]] = [{"preset": "paper"}, {}]
LI_DEPARTURES: dict[str, list[dict[str, Any]]] = {
    "svm": [{"stride": 2}],
    "svm-global": [{"kernel": "linear", "c": 3}],
    "hypergraph": [
        {"queries": 64},
        {"border_weight": 1},
        {"rectify": False},
        {"weak_edge": 0},
        {"position_scale": 0},
        {"texture_scale": 0},
        {"hard": True},
    ],
    "chm": [
        {"bottom_weight": 1},
        {"border_svm": 0},
        {"border_scales": [1.1, 3.1, 2.8]},
        {"novelty": 0},
        {"far_links": 0},
        {"sharpness": 0},
        {"hard": True},
    ],
}
JIANG_DEPARTURES: dict[str, list[dict[str, Any]]] = {
    "submodular": [
        {"border": 0},
        {"cost": 5},
        {"texture_scale": 0},
        {"prior_power": 0},
        {"smooth_space": 0},
        {"sharpness": 0},
        {"hard": True},
    ]
}


def li_parts(**preset: Any) -> dict[str, Row]:
    """Li's Fig. 7 and some controls, each through the same propagation."""
    return {
        "both maps": model("chm", **preset),
        "the SVM map": model("chm", **preset, hypergraph_weight=1e-8),
        "the hypergraph map": model("chm", **preset, hypergraph_weight=1e8),
        **{name: (f"{name} {preset}", partial(propagated, seed, **preset)) for name, seed in SEEDS.items()},
    }


def jiang_parts(**preset: Any) -> dict[str, Row]:
    """Jiang's Fig. 6a."""
    return {
        "with priors": model("submodular", **preset),
        "without priors": model("submodular", **preset, centre_prior=0, colour_prior=0, face_prior=0),
        "the prior map alone": (f"prior {preset}", partial(Explained, "prior", "submodular", **preset)),
    }


def claims(score: Scorer) -> str:
    def measured(preset: dict[str, Any]) -> list[Any]:
        parts = li_parts(**preset) | jiang_parts(**preset)

        def gain(whole: str, part: str) -> str:
            return f"{score(*parts[whole], 'SOD')['max_f'] - score(*parts[part], 'SOD')['max_f']:+.3f}"

        return [
            *(score(*parts["both maps"], data)["voc_overlap"] for data in ("SOD", "ImgSal-50")),
            gain("both maps", "the SVM map"),
            gain("both maps", "the hypergraph map"),
            score(*parts["with priors"], "SOD")["max_f"],
            gain("with priors", "without priors"),
        ]

    printed = {
        "Li, Table 1: voc_overlap on SOD": "0.40",
        "Li, Table 1: voc_overlap on ImgSal-50": "0.69",
        "Li, Fig. 7: fusion's gain over the SVM map, in SOD max_f": "a gain",
        "Li, Fig. 7: its gain over the hypergraph map": "a gain",
        "Jiang, Fig. 8: SOD max_f": "ahead of GS (0.577)",
        "Jiang, Fig. 6a: the priors' gain, in SOD max_f": "a gain, on MSRA-1000",
    }
    rows = zip(printed, printed.values(), *map(measured, PRESETS), strict=True)
    return table(["claim", "printed", "ours, as printed", "ours, by default"], rows)


def parts_table(score: Scorer, parts: Callable[..., dict[str, Row]]) -> str:
    printed, default = (parts(**preset) for preset in PRESETS)
    keys = ["max_f", "voc_overlap"]
    rows = (
        [name, *(score(*each[name], "SOD")[key] for each in (printed, default) for key in keys)]
        for name in default
    )
    return table(
        ["on SOD", *(f"{preset}: {key}" for preset in ("as printed", "by default") for key in keys)], rows
    )


def departures(score: Scorer, changes: dict[str, list[dict[str, Any]]]) -> str:
    rows = [model(name, **options) for name, each in changes.items() for options in [{}, *each]]
    return scores_table(score, VAL[:2], rows)


TABLES: dict[str, Callable[[Scorer], str]] = {
    "claims": claims,
    "chm-parts": partial(parts_table, parts=li_parts),
    "li-departures": partial(departures, changes=LI_DEPARTURES),
    "submodular-parts": partial(parts_table, parts=jiang_parts),
    "jiang-departures": partial(departures, changes=JIANG_DEPARTURES),
    "small-objects": lambda _: small_objects.compare(),
    "steadiness": lambda _: steadiness.compare(),
    "tuning": tuning.compare,
}
