import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from tests.devices import like_onnx, like_tf32
from torchsal._ops.linalg import matmul, squared_distances
from torchsal.exporting.torchscript import read_script, to_script
from torchsal.functional.solvers.cholesky import solve_positive_definite


def test_distances_survive_a_far_origin():
    points = torch.rand(2, 20, 3) + 1000
    expected = torch.cdist(points.double(), points.double()).square().float()
    assert_close(squared_distances(points), expected, atol=1e-5, rtol=0)


class Product(torch.nn.Module):
    def forward(self, left, right):
        return matmul(left, right)


@pytest.mark.parametrize("scripted", [False, True])
def test_matmul_keeps_float32_under_autocast(scripted):
    function = read_script(to_script(Product())) if scripted else matmul
    left, right = torch.randn(2, 3, 40, 50), torch.randn(2, 3, 50, 6)
    with torch.autocast("cpu"):
        products = [function(left, right) for _ in range(3)]  # TorchScript optimises from the third call
    assert_close(products[-1], left @ right)


def test_large_solve_has_exact_first_and_second_derivatives():
    factor = torch.randn(150, 150, dtype=torch.float64)
    base, direction = factor @ factor.T + 50 * torch.eye(150), factor + factor.T
    targets = torch.randn(150, 1, dtype=torch.float64)
    scale = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)

    def solve(scale):
        return solve_positive_definite(base + scale * direction, targets * scale)[:3] * 100

    assert_close(solve(scale), torch.linalg.solve(base + scale * direction, targets * scale)[:3] * 100)
    assert torch.autograd.gradcheck(solve, scale) and torch.autograd.gradgradcheck(solve, scale)


def test_batched_solves_finish_after_the_thread_count_is_set():
    program = """
import torch
from tests.devices import like_onnx, like_tf32
from torchsal.exporting.torchscript import read_script, to_script
from torchsal.functional.solvers.cholesky import solve_positive_definite
torch.set_num_threads(2)
for size in (64, 65, 300):
    matrix = torch.ones(4, size, size) + torch.eye(size)
    assert (matrix @ solve_positive_definite(matrix, torch.ones(4, size, 1)) - 1).abs().max() < 1e-3
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120, stdout=subprocess.DEVNULL)


def test_matmul_and_its_gradient_keep_float32_under_tf32():
    left, right = torch.randn(2, 40, 50, requires_grad=True), torch.randn(2, 50, 6)
    with like_tf32():
        rounded, product = left @ right, matmul(left, right)
        (gradient,) = torch.autograd.grad(product.square().sum() / 2, left)
    assert (rounded - left @ right).abs().max() > 1e-3
    assert_close(product, left @ right)
    assert_close(gradient, left @ right @ right.mT, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("size", [1, 50, 131])
@pytest.mark.parametrize(("dtype", "digits"), [(torch.float32, 4), (torch.float64, 12)])
def test_the_solve_by_products_loses_only_what_the_condition_number_takes(size, dtype, digits):
    basis = torch.linalg.qr(torch.randn(2, size, size, dtype=torch.float64))[0]
    matrix = (basis * torch.logspace(0, -digits, size)) @ basis.mT
    matrix, targets = ((matrix + matrix.mT) / 2).to(dtype), torch.randn(2, size, 3, dtype=dtype)
    expected = torch.linalg.solve(matrix.double(), targets.double())
    with like_onnx():
        solved = solve_positive_definite(matrix, targets)
    assert (solved - expected).norm() < 10**digits * torch.finfo(dtype).eps * expected.norm()
