"""Models by name."""

from collections.abc import Callable
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from torchsal.models.chm import CHM
from torchsal.models.deep import Deep, DeepFast
from torchsal.models.fused import Fused
from torchsal.models.fused_fast import FusedFast
from torchsal.models.hypergraph import Hypergraph
from torchsal.models.labelfree import DeepLabelFree
from torchsal.models.settings import check_option
from torchsal.models.submodular import Submodular
from torchsal.models.svm import GlobalSVM, LocalSVM
from torchsal.models.weights import read_weights
from torchsal.nn import paper_parameters

SHIPPED = Path(__file__).parent / "shipped"

MODELS: dict[str, Callable[..., nn.Module]] = {
    "svm": LocalSVM,
    "svm-global": GlobalSVM,
    "hypergraph": Hypergraph,
    "chm": CHM,
    "submodular": Submodular,
    "fused": Fused,
    "fused-fast": FusedFast,
    "deep": Deep,
    "deep-fast": DeepFast,
    "deep-labelfree": DeepLabelFree,
}
TRAINED = ("fused", "fused-fast", "deep", "deep-fast")
TUNABLE = ("chm", "submodular")


def list_models() -> list[str]:
    """The names that ``create_model`` accepts."""
    return list(MODELS)


def create_model(name: str, *, weights: str | PathLike[str] | None = None, **options: Any) -> nn.Module:
    """Build a detector that maps (B,3,H,W) RGB in [0,1] to (B,1,H,W) saliency in [0,1].

    Args:
        name: one of ``list_models()``.
        weights: a weight file or a checkpoint; ``"tuned"`` for ``chm`` and ``submodular``; ``"untrained"``
            for fresh parameters. By default a trained model takes the weights that ship with it.
        **options: the model's own, such as ``hard=True`` or ``preset="paper"``. They override stored ones.
    """
    if name not in MODELS:
        raise ValueError(f"unknown model {name!r}; expected one of {', '.join(MODELS)}")
    path = _weights_path(name, weights)
    if path is None:
        return _build(name, options)
    stored = read_weights(path)
    if stored["model"] != name:
        raise ValueError(f"expected weights for {name!r}, but {path} holds weights for {stored['model']!r}")
    model = _build(name, stored["options"] | options)
    state = stored["state_dict"]
    if options and name not in TRAINED:  # a constant that the caller sets wins over its stored value
        state = state | _changed_constants(_build(name, stored["options"]), model)
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        reason = " ".join(str(error).split())
        raise ValueError(f"the weights in {path} do not fit {name!r} with these options: {reason}") from None
    return model


def load_model(path: str | PathLike[str], **options: Any) -> nn.Module:
    """Rebuild whichever model a weight file or checkpoint holds."""
    return create_model(read_weights(path)["model"], weights=Path(path), **options)


def _weights_path(name: str, weights: str | PathLike[str] | None) -> Path | None:
    if weights is None:
        return SHIPPED / f"{name}.pt" if name in TRAINED else None
    if weights == "untrained":
        return None
    if weights == "tuned":
        if name not in TUNABLE:
            raise ValueError(f"weights='tuned' exists for {' and '.join(TUNABLE)}, not for {name!r}")
        return SHIPPED / f"{name}-tuned.pt"
    return Path(weights)


def _changed_constants(before: nn.Module, after: nn.Module) -> dict[str, Tensor]:
    old, state = paper_parameters(before), after.state_dict()
    changed = [
        name for name, value in paper_parameters(after).items() if not value.equal(old.get(name, -value))
    ]
    return {f"{name}.raw": state[f"{name}.raw"] for name in changed}


def _build(name: str, options: dict[str, Any]) -> nn.Module:
    check_option("hard", options.get("hard", False), False)
    accepted = signature(MODELS[name])
    try:
        accepted.bind(**options)
    except TypeError as error:
        raise ValueError(f"{name} {error}; expected {', '.join(accepted.parameters)}") from None
    model: Any = MODELS[name](**options)
    model.recipe = (name, options)  # what a weight file needs to build it again
    return model.eval()
