"""AOTInductor packages: ``.pt2`` files that hold machine code."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import torch
from torch import Tensor, nn

from torchsal.exporting.assertions import NaNIfRefused
from torchsal.exporting.check import Example
from torchsal.exporting.program import record

INPUTS = "torchsal.inputs"  # the key of each input's dtype and shape, with a name for each free size


def to_package(model: nn.Module, example: Example) -> bytes:
    from torch._inductor import cpp_builder, exc

    try:
        cpp_builder.get_cpp_compiler()
    except exc.InvalidCxxCompiler:
        raise OSError(
            "compiling an export needs a C++ compiler, and none was found:"
            " install g++ or name one in CXX, or export without compiling"
        ) from None
    program = record(NaNIfRefused(model), example._replace(free=(example.free,)))
    names = program.graph_signature.user_inputs
    inputs = [node.meta["val"] for node in program.graph.nodes if node.name in names]
    forms = [[_kind(each), list(map(_fixed_or_named, each.shape))] for each in inputs]
    settings = {
        "freezing": True,  # folds the constants, and lays the weights out for the CPU
        "cpp.dynamic_threads": True,
        "aot_inductor.metadata": {INPUTS: json.dumps(forms)},
    }
    with torch.no_grad(), _quietly():
        torch._inductor.aoti_compile_and_package(
            program, package_path=(buffer := BytesIO()), inductor_configs=settings
        )
    with ZipFile(buffer) as archive, ZipFile(stripped := BytesIO(), "w") as copy:
        for entry in archive.infolist():
            if not entry.filename.endswith(".cpp"):  # the source, with this machine's folders
                copy.writestr(entry.filename, archive.read(entry))
    return stripped.getvalue()


class Package(nn.Module):
    """A loaded package. Its code would read any input as if it were like the example, so they are checked."""

    def __init__(self, content: bytes) -> None:
        super().__init__()
        self.compiled = torch._inductor.aoti_load_package(BytesIO(content))
        self.forms = json.loads(self.compiled.get_metadata().get(INPUTS, "null"))
        if self.forms is None:
            raise ValueError(
                "this package is not one of torchsal's; open it with PyTorch's aoti_load_package"
            )

    def forward(self, *inputs: Tensor) -> Any:
        if len(inputs) != len(self.forms):
            raise TypeError(f"expected {len(self.forms)} inputs, got {len(inputs)}")
        free: dict[str, int] = {}
        for given, (kind, shape) in zip(inputs, self.forms, strict=True):
            wanted = [free.get(size, "any") if isinstance(size, str) else size for size in shape]
            pairs = list(zip(shape, given.shape, strict=False))
            sizes = [free.setdefault(name, size) if isinstance(name, str) else name for name, size in pairs]
            if not (
                given.ndim == len(shape)
                and list(given.shape) == sizes
                and given.numel()
                and _kind(given) == kind
            ):
                raise ValueError(
                    f"expected {kind} of shape ({', '.join(map(str, wanted))}) and not empty,"
                    f" got {_kind(given)} of shape {tuple(given.shape)}"
                )
        return self.compiled(*(each.contiguous() for each in inputs))


def _fixed_or_named(size: Any) -> int | str:
    text = str(size)
    return int(text) if text.isdigit() else text


def _kind(tensor: Tensor) -> str:
    return f"{tensor.dtype} on {tensor.device.type}"


@contextmanager
def _quietly() -> Iterator[None]:
    """The compiler warns of each operator that it leaves to PyTorch's own kernel."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        logging.disable(before)
