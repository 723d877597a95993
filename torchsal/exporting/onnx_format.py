"""ONNX. Its packages are an extra, so this file is imported only when it is needed."""

import tempfile
from pathlib import Path

import torch
from torch import Tensor, nn

from torchsal.exporting.check import EXAMPLE_SHAPE, Program, scenes
from torchsal.extras import missing_extra

try:
    import onnx
    import onnxruntime
    import onnxscript  # noqa: F401 (torch.onnx.export needs it)
except ImportError as error:
    raise ImportError(missing_extra("ONNX export", error.name or "onnx", "onnx")) from None

OPSET = 18  # the first with antialiased resizing


def to_onnx(model: nn.Module) -> bytes:
    free = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
    program = torch.onnx.export(
        model,
        (scenes(model, *EXAMPLE_SHAPE),),
        input_names=["images"],
        output_names=["maps"],
        opset_version=OPSET,
        dynamic_shapes=(free,),
        optimize=False,  # onnxruntime does the same in a tenth of the time
        verbose=False,
    )
    assert program is not None
    return _simplified(program.model_proto).SerializeToString()


def read_onnx(content: bytes) -> Program:
    session = onnxruntime.InferenceSession(content, _options(), ["CPUExecutionProvider"])

    def run(images: Tensor) -> Tensor:
        return torch.from_numpy(session.run(["maps"], {"images": images.cpu().numpy()})[0]).to(images.device)

    return run


def is_onnx_export(path: Path) -> bool:
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError:
        return False
    return True


def _simplified(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Constants folded and repeats merged, by onnxruntime's passes that keep to standard operators."""
    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder) / "model.onnx")
        onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3  # errors
    return options
