"""ONNX. Its packages are an extra, so this file is imported only when it is needed."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from torchsal.exporting.assertions import NaNIfRefused
from torchsal.exporting.check import Example, Program
from torchsal.extras import missing_extra

try:
    import onnx
    import onnx_ir as ir
    import onnxruntime
    from onnx_ir.passes import common as passes

    from torchsal.exporting.translations import TRANSLATIONS
except ImportError as error:
    raise ImportError(missing_extra("ONNX export", error.name or "onnx", "onnx")) from None

OPSET = 18  # the first with antialiased resizing
SIZE_NAMES = {0: "batch", 2: "height", 3: "width"}


def to_onnx(model: nn.Module, example: Example) -> bytes:
    free = [
        {dim: SIZE_NAMES[dim] if size is torch.export.Dim.DYNAMIC else size for dim, size in sizes.items()}
        for sizes in example.free
    ]
    with _without_notes_for_torch_developers():
        program = torch.onnx.export(
            NaNIfRefused(model.requires_grad_(False)).eval(),
            example.inputs,
            input_names=[_input_name(index) for index in range(len(free))],
            output_names=["maps"],
            opset_version=OPSET,
            dynamic_shapes=(tuple(free),),
            custom_translation_table=TRANSLATIONS,
            optimize=False,  # onnxruntime does the same in a twentieth of the time
            verbose=False,
        )
    assert program is not None
    graph = ir.from_proto(_folded(program.model_proto))
    ir.passes.Sequential(
        passes.DeduplicateInitializersPass(),
        passes.CommonSubexpressionEliminationPass(),
        passes.RemoveUnusedOpsetsPass(),
        passes.ClearMetadataAndDocStringPass(),  # its stack traces name this machine's folders
    )(graph)
    return ir.to_proto(graph).SerializeToString()


def read_onnx(content: bytes) -> Program:
    session = onnxruntime.InferenceSession(content, _options(), ["CPUExecutionProvider"])

    def run(*inputs: Tensor) -> list[Tensor]:
        given = {_input_name(index): each.numpy() for index, each in enumerate(inputs)}
        return [torch.from_numpy(each) for each in session.run(None, given)]

    return run


def _input_name(index: int) -> str:
    return f"input_{index}" if index else "images"


def _folded(graph: onnx.ModelProto) -> onnx.ModelProto:
    """With its constants folded, by those passes of onnxruntime that keep to standard operators."""
    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder) / "model.onnx")
        onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)


@contextmanager
def _without_notes_for_torch_developers() -> Iterator[None]:
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        logger.setLevel(level)


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3  # errors
    return options
