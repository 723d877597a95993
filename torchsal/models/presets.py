"""``preset="paper"``: a second set of defaults for a model's options."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, cast

Preset = Literal["default", "paper"]


def paper_preset[Constructor: Callable[..., None]](**values: Any) -> Callable[[Constructor], Constructor]:
    """Decorate an ``__init__(self, preset, ...)`` so that ``"paper"`` gives unset options these values."""

    def decorate(construct: Constructor) -> Constructor:
        @wraps(construct)
        def with_preset(self: Any, preset: Preset = "default", *flags: bool, **options: Any) -> None:
            if preset not in ("default", "paper"):
                raise ValueError(f"expected preset to be 'default' or 'paper', got {preset!r}")
            construct(self, preset, *flags, **(values | options if preset == "paper" else options))

        return cast(Constructor, with_preset)

    return decorate
