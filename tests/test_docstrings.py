"""Every public argument is explained. `make docs` checks the reverse, that each explained one exists."""

import inspect
import re
from importlib import import_module

import pytest

PACKAGES = ["", ".apps", ".data", ".functional", ".lightning", ".metrics", ".models", ".nn"]


def documented_calls(public):
    """Each function that a user calls, with the docstring that should explain it."""
    if inspect.isfunction(public):
        yield public, public.__doc__
    for name in ("__init__", "forward", "__call__", "update") if inspect.isclass(public) else ():
        owner = next((base for base in public.__mro__ if name in vars(base)), object)
        if owner.__module__.startswith("torchsal"):
            yield (
                vars(owner)[name],
                f"{owner.__doc__ if name == '__init__' else ''}{vars(owner)[name].__doc__}",
            )


@pytest.mark.parametrize("package", [f"torchsal{name}" for name in PACKAGES])
def test_every_argument_is_explained(package):
    module = import_module(package)
    calls = dict(call for name in module.__all__ for call in documented_calls(getattr(module, name)))
    unexplained = [
        f"{function.__qualname__}({argument})"
        for function, docstring in calls.items()
        for argument in inspect.signature(function).parameters
        # An entry that starts with "of" or "see" leans on the argument's name, or on another docstring.
        if argument != "self"
        and not re.search(rf"^ +\**{argument}: (?!of |see )\S+ \S", docstring or "", re.MULTILINE)
    ]
    assert calls and unexplained == []
