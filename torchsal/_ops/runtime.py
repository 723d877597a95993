"""What the device, or the format that is being recorded, cannot do. TorchScript compiles all of these."""

import torch
from torch import Tensor


def is_onnx() -> bool:
    """Whether ``torch.onnx.export`` is recording."""
    if torch.jit.is_scripting():
        return False
    else:  # TorchScript skips this branch only if it is one
        return torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export()


def is_transformed(tensor: Tensor) -> bool:
    """Whether ``tensor`` is inside ``torch.func.vmap`` or ``torch.func.grad``."""
    if torch.jit.is_scripting():
        return False
    else:
        return not torch.compiler.is_compiling() and torch.func.debug_unwrap(tensor) is not tensor


def widest(tensor: Tensor) -> Tensor:
    """``tensor`` in float64; or in float32 on Apple's MPS and in ONNX, as few of its runtimes have more."""
    if tensor.dtype != torch.float64 and (tensor.is_mps or is_onnx()):
        return tensor.float()
    return tensor.double()


def has_wide_range(tensor: Tensor) -> bool:
    """Whether it can meet a number such as 1e100. The ONNX exporter rounds Python's numbers to float32."""
    return tensor.dtype == torch.float64 and not is_onnx()


def is_fixed(sizes: list[int]) -> bool:
    """Whether a choice may depend on these sizes: not so if an export leaves one of them free."""
    return all([isinstance(size, int) for size in sizes])  # noqa: C419 (TorchScript has no generators)


def rounds_products(tensor: Tensor) -> bool:
    """Whether a matrix product may round ``tensor`` to the 10 bits of TF32."""
    if tensor.dtype != torch.float32 or tensor.is_mps:
        return False
    if torch.jit.is_scripting():
        return tensor.is_cuda  # a recorded program may run under any setting
    else:
        if torch.compiler.is_compiling():
            return tensor.is_cuda and not is_onnx()
        return torch.backends.cuda.matmul.fp32_precision == "tf32"


def lacks_resampling_gradient(tensor: Tensor) -> bool:
    """Whether antialiasing and ``grid_sample`` need a deterministic backward pass, which CUDA lacks."""
    if torch.jit.is_scripting():
        return False
    else:
        refused = tensor.requires_grad and torch.are_deterministic_algorithms_enabled()
        return refused and not torch.compiler.is_exporting()
