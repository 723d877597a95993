import pytest
import torch
from torch.nn.functional import grid_sample, interpolate
from torch.testing import assert_close

from tests.devices import like_deterministic_cuda, like_onnx
from torchsal._ops.resampling import resize, resize_nearest, sample


def with_gradients(function, *inputs):
    output = function(*inputs)
    return output, torch.autograd.grad(output.square().sum(), inputs)


@pytest.mark.parametrize("size", [(5, 7), (40, 9), (1, 1), (23, 31)])
def test_resizing_trains_where_the_kernel_does_not(size):
    maps = torch.rand(2, 3, 23, 31, requires_grad=True)

    def kernel(maps):
        return interpolate(maps, size, mode="bilinear", antialias=True)

    with like_deterministic_cuda():
        found = with_gradients(lambda maps: resize(maps, *size), maps)
        with pytest.raises(RuntimeError):
            with_gradients(kernel, maps)
    assert_close(found, with_gradients(kernel, maps))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(400, 400), (760, 760), (3, 50_000), (50_000, 3)])
def test_a_steep_shrink_stays_within_the_shared_memory_of_cuda(dtype, shape):
    maps = torch.rand(1, 1, *shape, dtype=dtype)
    with like_deterministic_cuda():
        small = resize(maps, 8, 8)
    assert_close(small, interpolate(maps.double(), (8, 8), mode="bilinear", antialias=True).to(dtype))


def test_sampling_trains_where_the_kernel_does_not():
    maps, at = torch.rand(2, 3, 5, 7, requires_grad=True), (3 * torch.rand(2, 4, 9, 2) - 1.5).requires_grad_()
    with like_deterministic_cuda():
        found = with_gradients(sample, maps, at)
    assert_close(
        found, with_gradients(lambda *both: grid_sample(*both, "bilinear", "border", False), maps, at)
    )


@pytest.mark.parametrize(("old", "new"), [(160, 168), (168, 160), (1, 7), (9, 2)])
def test_nearest_pixels_tie_in_onnx_as_in_pytorch(old, new):
    maps = torch.rand(1, 2, old, old + 1)
    with like_onnx():
        found = resize_nearest(maps, new, new)
    assert torch.equal(found, interpolate(maps, new, mode="nearest-exact"))
