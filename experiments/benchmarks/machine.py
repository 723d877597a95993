"""What the times were measured on."""

import os
from importlib.metadata import version

import torch

from experiments.common.timing import best_of, yardstick


def machine() -> str:
    cpu = torch.cpu.get_capabilities()
    vnni = "with" if cpu.get("avx512_vnni") or cpu.get("avx_vnni") else "without"
    return (
        f"The tables come from {os.cpu_count()} cores of the CPU {cpu['cpu_name']}"
        f" ({torch.backends.cpu.get_cpu_capability()}, {vnni} VNNI), on which Y is about"
        f" {1000 * best_of(yardstick)[0]:.0f} ms.\n"
        f"It ran PyTorch {version('torch')} and ONNX Runtime {version('onnxruntime')}."
    )
