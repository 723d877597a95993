"""Shows the options of a model that is built from stages on the site, as ``help`` shows them."""

import inspect
from typing import Any

import griffe


class FlatOptions(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, agent: Any, **_: Any) -> None:
        if any(decorator.callable_path.endswith(".takes") for decorator in func.decorators):
            built = griffe.dynamic_import(func.path)
            func.docstring = griffe.Docstring(built.__doc__, parent=func, parser=agent.docstring_parser)
            func.parameters = griffe.Parameters(
                *map(_parameter, inspect.signature(built).parameters.values())
            )


def _parameter(given: inspect.Parameter) -> griffe.Parameter:
    annotation = inspect.formatannotation(given.annotation).replace("collections.abc.", "")
    kind = griffe.ParameterKind[given.kind.name.lower()]
    return griffe.Parameter(given.name, annotation=annotation, kind=kind, default=repr(given.default))
