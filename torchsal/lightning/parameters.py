"""Choosing which of a model's parameters to train, and reporting them."""

from collections.abc import Sequence

from torch import nn

from torchsal.nn.constrained import paper_parameters


def train_only(model: nn.Module, names: Sequence[str]) -> None:
    """Freeze every parameter but those whose dotted name has one of ``names`` as a part.

    ``omega_e`` and ``saliency.omega_e`` both choose ``hypergraph.saliency.omega_e.raw``. What is frozen
    already, such as a backbone, stays so.
    """
    parameters = {dotted: value for dotted, value in model.named_parameters() if value.requires_grad}
    chosen: set[str] = set()
    for name in [names] if isinstance(names, str) else names:
        matches = {dotted for dotted in parameters if f".{name}." in f".{dotted}."}
        if not matches:
            owners = dict.fromkeys(dotted.rpartition(".")[0] or dotted for dotted in parameters)
            raise ValueError(
                f"no trainable parameter {name!r}; expected part of {', '.join(list(owners)[:40])}"
            )
        chosen |= matches
    for dotted, parameter in parameters.items():
        parameter.requires_grad_(dotted in chosen)


def trained_constants(model: nn.Module) -> dict[str, list[float]]:
    """The constrained parameters that are being trained, in the papers' units."""
    return {
        name: value.flatten().tolist()
        for name, value in paper_parameters(model).items()
        if model.get_submodule(name).get_parameter("raw").requires_grad
    }
