"""One check of every model's options, against its signature's annotations and limits on what they cost."""

import math
from collections.abc import Callable, Sequence
from inspect import signature
from numbers import Integral, Real
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, TypeAliasType, Union, get_args, get_origin


class Between(NamedTuple):
    """The least and the most that a number may be. ``Annotated[int, Between(1, 9)]`` overrides ``LIMITS``."""

    least: float
    most: float


LIMITS = {  # by the option's name, in any model
    "size": Between(8, 1024),
    "grid": Between(1, 64),
    "depth": Between(0, 16),
    "width": Between(1, 512),
    "detail": Between(1, 128),
    "stage": Between(-64, 63),
    "stages": Between(-64, 63),
    "head": Between(-64, 63),
    "window_scales": Between(8, 128),
    "shift_steps": Between(0, 100),
    "slic_steps": Between(0, 100),
    "queries": Between(0, 1024),
    "neighbours": Between(1, 1024),
    "max_open": Between(1, 1024),
}
OTHER_LIMITS = {int: Between(0, 1024), float: Between(0, 10**9)}
LONGEST_LIST = 16
UNLIMITED = Between(-math.inf, math.inf)

# Not `type` statements, whose names would hide the limits in `help`.
Size = Annotated[int, LIMITS["size"]]
Grid = Annotated[int, LIMITS["grid"]]


class _Kind(NamedTuple):
    description: str
    holds: Callable[[Any], bool]


def check_options(model: str, build: Callable[..., Any], options: dict[str, Any]) -> None:
    """Require options that ``build`` takes, each of its annotated type and within its limits.

    The limits suit torchsal's own models, so other people's get only the check of names and types.
    """
    is_ours = getattr(build, "func", build).__module__.startswith("torchsal.")
    parameters = signature(build, eval_str=True).parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    for name, value in options.items():
        if name not in parameters:
            if takes_any:
                continue
            raise ValueError(f"unknown option {name!r}; expected one of {model}'s: {', '.join(parameters)}")
        kind = _kind(parameters[name].annotation, LIMITS.get(name) if is_ours else UNLIMITED)
        if not kind.holds(value):
            raise ValueError(f"expected {model}'s option {name} to be {kind.description}, got {value!r:.80}")


def _kind(annotation: Any, limits: Between | None) -> _Kind:
    if isinstance(annotation, TypeAliasType):
        return _kind(annotation.__value__, limits)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _kind(arguments[0], arguments[1] if isinstance(arguments[1], Between) else limits)
    if origin is Literal:
        return _Kind(
            " or ".join(map(repr, arguments)),
            lambda value: value in arguments and not isinstance(value, float),
        )
    if origin is Union:
        kinds = [_kind(argument, limits) for argument in arguments]
        return _Kind(
            " or ".join(kind.description for kind in kinds),
            lambda value: any(kind.holds(value) for kind in kinds),
        )
    if origin is tuple and ... not in arguments:
        return _row([_kind(argument, limits) for argument in arguments])
    if origin in (Sequence, list, tuple):
        return _list(_kind(arguments[0], limits), math.inf if limits is UNLIMITED else LONGEST_LIST)
    if annotation in OTHER_LIMITS:
        return _number(annotation is int, limits or OTHER_LIMITS[annotation])
    if annotation is bool:
        return _Kind("True or False", lambda value: value in (False, True))
    if annotation is str:
        return _Kind("text", lambda value: isinstance(value, str))
    if annotation is NoneType:
        return _Kind("None", lambda value: value is None)
    return _Kind("anything", lambda _: True)


def _number(whole: bool, limits: Between) -> _Kind:
    kind: Any = Integral if whole else Real
    return _Kind(
        f"a {'whole ' if whole else ''}number from {limits.least} to {limits.most:g}",
        lambda value: isinstance(value, kind) and limits.least <= value <= limits.most,
    )


def _list(item: _Kind, longest: float) -> _Kind:
    return _Kind(
        f"a list of at most {longest}, each {item.description}",
        lambda value: _is_list(value) and len(value) <= longest and all(map(item.holds, value)),
    )


def _row(items: list[_Kind]) -> _Kind:
    return _Kind(
        f"[{', '.join(item.description for item in items)}]",
        lambda value: (
            _is_list(value)
            and len(value) == len(items)
            and all(item.holds(part) for item, part in zip(items, value, strict=True))
        ),
    )


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)
