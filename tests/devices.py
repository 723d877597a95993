"""Stand-ins that make a CPU refuse, or round, what a GPU or ONNX would. Each is a context manager."""

import re
from contextlib import contextmanager
from functools import cache
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
HOST = torch.device("cpu", 0)  # what a tensor on the host gives as its device; any other stands for the GPU

# CUDA raises for these in deterministic mode. PyTorch itself swaps bilinear enlarging and replicated padding.
NOT_DETERMINISTIC = {
    aten._upsample_bilinear2d_aa_backward,
    aten._upsample_bicubic2d_aa_backward,
    aten.upsample_bicubic2d_backward,
    aten.grid_sampler_2d_backward,
    aten._adaptive_avg_pool2d_backward,
    aten.adaptive_max_pool2d_backward,
    aten.reflection_pad2d_backward,
    aten.max_unpool2d,
    aten.nll_loss2d_forward,
    aten.histc,
}
# The places of the factors among each operator's arguments.
PRODUCTS = {
    aten.mm: (0, 1),
    aten.bmm: (0, 1),
    aten.addmm: (1, 2),
    aten.baddbmm: (1, 2),
    aten.baddbmm_: (1, 2),
}
PRODUCTS |= {aten.convolution: (0, 1), aten.convolution_backward: (0, 1, 2)}


class _Intercept(TorchDispatchMode):
    """Hands every operator, of the backward pass too, to ``run(operator, args, kwargs)``."""

    def __init__(self, run):
        super().__init__()
        self.run = run

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return self.run(operator, args, kwargs or {})


class _Placement(TorchFunctionMode):
    """Follows which tensors are on the host: those from ``.cpu()``, those made with no device, and theirs."""

    on_host = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, given = kwargs or {}, _tensors((args, kwargs))
        if function == torch.Tensor.device.__get__ and _is_on_host(args[0]):
            return HOST
        devices = [part for part in tree_leaves((args, kwargs)) if isinstance(part, torch.device)]
        stays = devices == [HOST] if devices else all(map(_is_on_host, given))
        self.on_host = stays or function is torch.Tensor.cpu
        try:
            result = function(*args, **kwargs)
        finally:
            on_host, self.on_host = self.on_host, False
        if function is torch.Tensor.cpu or (devices and function is torch.Tensor.to):
            result = result.clone() if _is_on_host(args[0]) != on_host else result
        for tensor in _tensors(result) if on_host else ():
            tensor.on_host = True
        return result


def _tensors(tree):
    return [part for part in tree_leaves(tree) if isinstance(part, torch.Tensor)]


def _is_on_host(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor, "on_host", False) or tensor.dtype == torch.float64


@contextmanager
def like_mps():
    """Apple's MPS: tensors say ``is_mps``, and float64 is refused.

    Tensors made before entering count as being on the device. ``tensor.cpu()`` leaves it.
    """
    placement = _Placement()

    def run(operator, args, kwargs):
        result = operator(*args, **kwargs)
        if not placement.on_host and any(part.dtype == torch.float64 for part in _tensors(result)):
            raise TypeError(f"MPS has no float64, which {operator} made")
        return result

    is_mps = property(lambda tensor: not _is_on_host(tensor))
    from_numpy = mock.patch("torch.from_numpy", torch.as_tensor)  # which, unlike it, the placement sees
    with mock.patch.object(torch.Tensor, "is_mps", is_mps), from_numpy, placement, _Intercept(run):
        yield


@contextmanager
def like_tf32():
    """CUDA under ``set_float32_matmul_precision("high")``: products and convolutions keep 10 bits."""

    def rounded(tensor):
        if tensor.dtype != torch.float32:
            return tensor
        return ((tensor.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)

    def run(operator, args, kwargs):
        factors = PRODUCTS.get(operator.overloadpacket, ())
        return operator(*(rounded(part) if at in factors else part for at, part in enumerate(args)), **kwargs)

    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        with _Intercept(run):
            yield
    finally:
        torch.set_float32_matmul_precision(before)


@contextmanager
def like_deterministic_cuda():
    """CUDA under ``Trainer(deterministic=True)``, with the limit of its antialiasing kernel."""

    def run(operator, args, kwargs):
        weighted = operator.overloadpacket is aten.bincount and len(_tensors((args, kwargs))) > 1
        if weighted or operator.overloadpacket in NOT_DETERMINISTIC:
            raise RuntimeError(f"{operator} does not have a deterministic implementation")
        if operator.overloadpacket is aten._upsample_bilinear2d_aa:
            down, across = (
                1 + 2 * -(-old // new) for old, new in zip(args[0].shape[2:], args[1], strict=True)
            )
            if (33 * down + 32 * across) * args[0].element_size() > 48 * 1024:
                raise RuntimeError("too much shared memory is required; please reduce the scale factor")
        return operator(*args, **kwargs)

    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        with _Intercept(run):
            yield
    finally:
        torch.use_deterministic_algorithms(before)


@cache
def _translated():
    from onnxscript._framework_apis.torch_2_11 import get_torchlib_ops

    decomposed = {
        operator.name() for operator in torch._decomp.decomposition_table if hasattr(operator, "_schema")
    }
    return decomposed | {function.qualified_name for function in get_torchlib_ops()}


@contextmanager
def like_onnx():
    """``torch.onnx.export`` without its long tracing: operators that it cannot translate are refused."""

    def run(operator, args, kwargs):
        functional = re.sub(r"_(\.|$)", r"\1", operator.name())
        if not {functional, operator.name()} & _translated():
            raise NotImplementedError(f"no ONNX function for {operator}")
        return operator(*args, **kwargs)

    with (
        mock.patch("torch.compiler.is_exporting", return_value=True),
        mock.patch("torch.onnx.is_in_onnx_export", return_value=True),
        _Intercept(run),
    ):
        yield
