"""Options, declared once by the stage that uses them, and taken by a model as flat keywords."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from inspect import Parameter, signature
from typing import Any, Concatenate, Literal


def option(default: Any, meaning: str = "", *, paper: Any = MISSING, unless: Any = MISSING) -> Any:
    """A field of ``MethodOptions``. One that is declared again keeps whatever is not given anew.

    Args:
        default: its value in our variant of the method.
        meaning: its line in the model's docstring.
        paper: its value under ``preset="paper"``, if that differs.
        unless: another option, and the value of that option which leaves this one unused.
    """
    given = {"meaning": meaning or MISSING, "paper": paper, "unless": unless}
    return field(
        default=default, metadata={key: value for key, value in given.items() if value is not MISSING}
    )


@dataclass(frozen=True)
class MethodOptions:
    """What every stage of the two papers' methods takes."""

    preset: Literal["default", "paper"] = option(
        "default", '``"paper"`` keeps every printed equation and constant.'
    )
    hard: bool = option(False, "run every discrete step exactly.")


def takes[**Keywords, Options: MethodOptions, Model](
    options: Callable[Keywords, Options],
) -> Callable[[Callable[[Model, Options], None]], Callable[Concatenate[Model, Keywords], None]]:
    """Let ``__init__(self, options)`` be called, typed and documented with the fields of ``options``."""
    declared: dict[str, dict[str, Any]] = {}
    for stage in options.__mro__[-2::-1]:  # type: ignore[attr-defined]
        for each in fields(stage):
            declared[each.name] = declared.get(each.name, {}) | dict(each.metadata)

    def decorate(construct: Callable[[Model, Options], None]) -> Any:
        def __init__(self: Model, *arguments: Any, **keywords: Any) -> None:
            given = signature(options).bind(*arguments, **keywords).arguments
            if given.get("preset", "default") not in ("default", "paper"):
                raise ValueError(f"expected preset to be 'default' or 'paper', got {given['preset']!r}")
            for reason in unused(__init__, given).values():
                raise ValueError(reason)
            construct(self, options(**_preset(declared, given) | given))  # type: ignore[call-arg]

        lines = [
            f"    {name}: {about['meaning']}" + (f" Paper: {about['paper']!r}." if "paper" in about else "")
            for name, about in declared.items()
        ]
        __init__.__doc__ = "\n".join(["Build the model from its stages.\n\nArgs:", *lines])
        vars(__init__).update(__signature__=signature(options.__init__), declared=declared)  # type: ignore[misc]
        return __init__

    return decorate


def resolved(build: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """All the options of a model: those given, and its preset's defaults for the rest."""
    parameters = signature(build).parameters.items()
    defaults = {name: each.default for name, each in parameters if each.default is not Parameter.empty}
    storable = {name: value for name, value in defaults.items() if is_plain(value)}
    return as_lists(storable | _preset(_declared(build), options) | dict(options))


def chosen(build: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The fewest options from which ``resolved`` gives the same."""
    defaults = resolved(build, {"preset": options.get("preset")}) | {"preset": "default"}
    return {name: value for name, value in options.items() if as_lists(value) != defaults.get(name, MISSING)}


def unused(build: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, str]:
    """The chosen options that another would make the model ignore, each with the reason."""
    rules, every = _declared(build), resolved(build, options)
    needs = {
        name: rules[name]["unless"] for name in chosen(build, options) if "unless" in rules.get(name, {})
    }
    return {
        name: f"the option {name} has no effect with {other}={value!r}; leave one of them out"
        for name, (other, value) in needs.items()
        if every[other] == value
    }


def is_plain(value: Any) -> bool:
    """Whether a weight file can hold it."""
    if type(value) is dict:
        return is_plain(list(value.items()))
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def as_lists(value: Any) -> Any:
    """``value`` with lists for its tuples, so that equal options compare equal."""
    if type(value) is dict:
        return {key: as_lists(part) for key, part in value.items()}
    return [as_lists(part) for part in value] if type(value) in (list, tuple) else value


def _declared(build: Any) -> dict[str, dict[str, Any]]:
    model = getattr(build, "func", build)
    return getattr(model, "declared", None) or getattr(model.__init__, "declared", {})


def _preset(declared: dict[str, dict[str, Any]], given: Mapping[str, Any]) -> dict[str, Any]:
    printed = {name: about["paper"] for name, about in declared.items() if "paper" in about}
    return printed if given.get("preset") == "paper" else {}
