"""Input checks. They script and export, and say what was expected and what came."""

import torch
from torch import Tensor


def is_exporting() -> bool:
    """Whether ``torch.export`` is recording. Unlike ``torch.compile``, it keeps a branch for all inputs."""
    if torch.jit.is_scripting():
        return False
    else:  # TorchScript skips this branch only if it is one
        return torch.compiler.is_exporting()


def all_values(tensor: Tensor) -> Tensor:
    """``tensor`` as a check may read it: detached, and under ``torch.func.vmap`` with all its samples."""
    if torch.jit.is_scripting():
        return tensor.detach()
    else:
        return torch.func.debug_unwrap(tensor).detach()


def check_float(tensor: Tensor, name: str, layout: str, min_rank: int, max_rank: int = 64) -> None:
    """Require a floating-point tensor whose rank suits ``layout``."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"expected {name} as a tensor {layout}, got {type(tensor).__name__}")
    if tensor.dim() < min_rank or tensor.dim() > max_rank:
        raise ValueError(f"expected {name} of shape {layout}, got shape {list(tensor.shape)}")
    if not tensor.is_floating_point():
        raise TypeError(f"expected {name} of a floating-point dtype, got {tensor.dtype}")


def check_size(tensor: Tensor, name: str, layout: str, dim: int, size: int) -> None:
    """Require ``size`` entries along the dimension ``dim``, counted from the end."""
    if tensor.dim() < -dim or tensor.size(dim) != size:
        raise ValueError(
            f"expected {name} of shape {layout} with size {size} at {dim}, got shape {list(tensor.shape)}"
        )


def check_positive(value: float | Tensor, name: str) -> None:
    """Require a number above 0. A tensor passes, since reading it would wait for its device."""
    if not isinstance(value, Tensor):  # noqa: SIM102 (TorchScript cannot reload the two tests joined)
        if not value > 0:
            raise ValueError(f"expected {name} above 0, got {value}")


def check_flags(flags: Tensor, name: str, nodes: int) -> None:
    """Require one boolean a node."""
    check_size(flags, name, "(...,N)", -1, nodes)
    if flags.dtype != torch.bool:
        raise TypeError(f"expected {name} of dtype torch.bool, got {flags.dtype}")


def check_square(matrix: Tensor, name: str) -> None:
    """Require square floating-point matrices, small enough to factorise."""
    check_float(matrix, name, "(...,N,N)", 2)
    check_size(matrix, name, "(...,N,N)", -2, matrix.size(-1))
    check_dense(matrix, matrix.size(-1))


def check_dense(nodes: Tensor, columns: int) -> None:
    """Refuse dense (...,N,columns) matrices over ``nodes`` (...,N,D) that would exhaust memory."""
    rows = nodes.size(-2)
    too_large = rows * columns > 8192 * 8192
    if not torch.compiler.is_compiling():  # a test of the batch size would pin it
        too_large = too_large or nodes.numel() // max(nodes.size(-1), 1) * columns > 1 << 29
    if too_large:
        raise ValueError(
            f"a dense layer takes at most 8192 x 8192 entries a graph and 2^29 a batch, "
            f"got {rows} x {columns} for shape {list(nodes.shape)}; use a smaller batch, pool with SLIC and "
            "SuperpixelPool, or solve on an edge list with SparseHarmonicSolve"
        )


def check_maps(maps: Tensor, name: str, channels: int = -1) -> None:
    """Require (B,C,H,W) floating-point maps with pixels, and with ``channels`` channels if that is given."""
    layout = "(B,C,H,W)" if channels < 0 else f"(B,{channels},H,W)"
    check_float(maps, name, layout, 4, 4)
    if channels >= 0:
        check_size(maps, name, layout, -3, channels)
    if maps.size(1) * maps.size(2) * maps.size(3) == 0:
        raise ValueError(f"expected {name} with at least one pixel, got shape {list(maps.shape)}")


def check_images(images: Tensor) -> None:
    """Require (B,3,H,W) RGB in [0,1]. Resampling may overshoot a little; ``torch.compile`` skips values."""
    check_maps(images, "images", 3)
    if not torch.compiler.is_compiling() and images.numel() > 0:
        low, high = torch.aminmax(all_values(images))
        if not (float(low) >= -0.25 and float(high) <= 1.25):
            raise ValueError(
                f"expected finite RGB images in [0,1], got values from {float(low)} to {float(high)}; "
                "divide 0-255 by 255, and undo any normalisation (or give HarmonicRefiner mean= and std=)"
            )
    elif is_exporting():  # a program raises, and torchsal.export makes this NaN elsewhere
        values = images.detach()
        sound = (values.min() >= -0.25) & (values.max() <= 1.25) & ~values.sum().isnan()
        torch._assert_async(sound.cpu(), "expected finite RGB images in [0,1]; divide 0-255 by 255")
