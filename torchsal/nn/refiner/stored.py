"""What ``load_state_dict`` does about a refiner's state that lacks today's network."""

from typing import Any

import torch

from torchsal.nn.refiner.network import WEIGHTS


def swap_earlier_network(refiner: Any, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """Put the shipped network in the place of the fixed one of 0.2.0, which no user trained."""
    earlier = [key for key in state if key.startswith(f"{prefix}detail.stages.")]
    if earlier:
        like = [state.pop(key) for key in earlier][0]  # noqa: RUF015
        shipped = torch.load(WEIGHTS, weights_only=True)
        state.update({f"{prefix}network.{key}": value.to(like) for key, value in shipped.items()})


def explain_missing_network(refiner: Any, keys: Any) -> None:
    """Add advice to the error of a strict load. A hook is not told whether the load is strict."""
    last = f"network.{next(reversed(refiner.network.state_dict()))}"
    if keys.missing_keys and keys.missing_keys[-1].endswith(last):
        keys.missing_keys[-1] = _KeyWithAdvice(keys.missing_keys[-1])


class _KeyWithAdvice(str):
    def __format__(self, spec: str) -> str:
        return f"{self!s} (a state with no network, as 0.1.0's, loads into HarmonicRefiner(detail=False))"
