"""Weight format 1 to 2. A file stores only the options that were given, and some defaults have changed."""

from collections.abc import Mapping
from typing import Any

_SUPERPIXELS = {"size": 112, "grid": 14, "compactness": 0.15, "slic_steps": 3}
_HYPERGRAPH = _SUPERPIXELS | {
    "feature_scales": [0.6, 2.0, 2.0, 0.2, 0.4, 1.0, 1.0, 0.2],
    "position_scale": 0.4,
    "texture_scale": 0.0,
    "stretch_colours": False,
    "hue_margin": 1e-5,
    "bandwidths": [0.04, 0.07, 0.1, 0.14],
    "omega_e": [1.0, 1.2, 1.4, 1.6],
    "shift_steps": 4,
    "queries": 40,
    "band": "contacts",
    "weak_edge": 0.4,
    "border_weight": 20.0,
    "bottom_weight": 1.0,
    "per_length": True,
    "rectify": True,
}
_PAPER_HYPERGRAPH = _HYPERGRAPH | {
    "feature_scales": [1.0] * 8,
    "position_scale": 0.0,
    "weak_edge": 0.0,
    "border_weight": 1.0,
    "per_length": False,
    "rectify": False,
}
_CHM = _HYPERGRAPH | {
    "feature_scales": [0.3, 1.4, 1.0, 0.1, 0.2, 0.7, 0.5, 0.1],
    "position_scale": 1.2,
    "bandwidths": [0.08, 0.12, 0.17, 0.25],
    "window_scales": [16, 24],
    "reach": 2,
    "window_c": 0.1,
    "border_svm": 12.0,
    "border_scales": [0.35, 4.0, 3.0, 0.1, 0.1],
    "novelty": 0.0,
    "hypergraph_weight": 0.3,
    "by_size": False,
    "sigma": 0.04,
    "link_floor": 0.005,
    "border_links": 4.0,
    "far_links": 0.0,
    "fidelity": 0.01,
    "border_seeds": 0.2,
    "requery": False,
    "sharpness": 10.0,
}
_PAPER_CHM = {
    **_CHM,
    **_PAPER_HYPERGRAPH,
    "window_scales": [16, 24, 32],
    "reach": 3,
    "window_c": 0.03,
    "border_svm": 0.0,
    "hypergraph_weight": 1.0,
    "border_links": 0.0,
    "fidelity": 0.1,
    "border_seeds": 0.0,
    "sharpness": 0.0,
}
_SUBMODULAR = _SUPERPIXELS | {
    "colour_scales": [1.0, 1.0, 1.0],
    "texture_scale": 0.0,
    "neighbours": 8,
    "radius": 2.5,
    "least_sigma": 0.001,
    "candidates": 0,
    "candidate": "ties",
    "theta": 0.01,
    "z": 0.03,
    "cost": 0.5,
    "max_open": 16,
    "colour_prior": 0.4,
    "count_empty": True,
    "centre_spread": 1.0,
    "colour_bins": 32,
    "prior_sigma": 0.05,
    "within": False,
    "prior_power": 1.5,
    "own_contrast": 0.0,
    "smooth_colour": 0.06,
    "smooth_space": 0.2,
    "sharpness": 14.0,
    "temperature": 0.08,
}
_PAPER_SUBMODULAR = _SUBMODULAR | {
    "size": 160,
    "grid": 20,
    "candidates": 80,
    "theta": 0.05,
    "z": 0.1,
    "cost": 5.0,
    "colour_prior": 1.0,
    "centre_spread": 2.0,
    "prior_power": 0.0,
    "smooth_space": 0.0,
    "sharpness": 0.0,
}
_DEEP = {"width": 80, "depth": 2, "detail": 16, "block": False, "frame": False}
FORMAT_1_DEFAULTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {  # by default, and in the paper preset
    "hypergraph": (_HYPERGRAPH, _PAPER_HYPERGRAPH),
    "chm": (_CHM, _PAPER_CHM),
    "submodular": (_SUBMODULAR, _PAPER_SUBMODULAR),
    "fused": ({"level": False}, {}),
    "fused-fast": ({"level": False}, {}),
    "deep": (_DEEP, {}),
    "deep-fast": (_DEEP | {"size": 288, "grid": 20}, {}),
}


def with_format_1_defaults(model: str, options: dict[str, Any]) -> dict[str, Any]:
    """The options that build today what ``options`` built when format 1 was current."""
    default, paper = FORMAT_1_DEFAULTS.get(model, ({}, {}))
    return (paper if options.get("preset") == "paper" else default) | options


def stored_options(record: Mapping[str, Any]) -> dict[str, Any]:
    """A weight record's options, with the defaults that it was made under."""
    options: dict[str, Any] = record["options"]
    return with_format_1_defaults(record["model"], options) if record["format_version"] < 2 else options
