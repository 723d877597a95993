"""Time and memory of every model and layer, changing one thing at a time from a usual input."""

import os
from collections.abc import Callable
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor, nn

from experiments.benchmarks.subjects import NO_INPUT_GRADIENT, Group
from experiments.common.tables import table
from experiments.common.timing import best_of, median_seconds, milliseconds, yardstick

BUDGET = 0.1  # seconds a cell and round
SLOW = 0.1  # seconds a call, from which a smaller batch is a fair sample


def forward_seconds(call: Callable[..., object], inputs: tuple[Tensor, ...], threads: int = 1) -> float:
    torch.set_num_threads(threads)
    with torch.inference_mode():
        seconds = median_seconds(lambda: call(*inputs), BUDGET, 0)
    torch.set_num_threads(1)
    return seconds


def training_seconds(module: nn.Module, inputs: tuple[Tensor, ...], to_input: bool) -> float:
    """Forward, then backward to the parameters and, if asked, to the first input."""
    first = inputs[0].clone().requires_grad_(to_input)

    def step() -> None:
        output = module(first, *inputs[1:])
        parts = output if isinstance(output, tuple) else [output]
        next(part for part in parts if part.requires_grad).square().sum().backward()

    return median_seconds(step, BUDGET, 0)


def peak_megabytes(call: Callable[..., object], inputs: tuple[Tensor, ...]) -> str:
    """The most that the tensors of one call hold at once, the result included."""
    with torch.inference_mode(), torch.profiler.profile(profile_memory=True) as profile:
        call(*inputs)
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return f"{max(accumulate(event.nbytes() for event in events if event.name() == '[memory]')) / 1e6:.0f}"


def costs(group: Group, only: str | None) -> str:
    """The time at the usual size; the other sizes; and other ways to run it, as multiples of the first."""
    (usual_label, usual), *others = group.sizes.items()
    rows = []
    for name, module, inputs in group.subjects(only):
        one, sized = inputs(usual), [inputs(size) for _, size in others]
        forward_seconds(module, one)  # the first call sets up kernels
        batch = 32 if forward_seconds(module, one) < SLOW else 8
        peak = peak_megabytes(module, sized[-1])
        y, base, threaded, training, batched, *by_size = best_of(
            yardstick,
            partial(forward_seconds, module, one),
            partial(forward_seconds, module, one, os.cpu_count() or 1),
            partial(training_seconds, module, one, name not in NO_INPUT_GRADIENT),
            partial(forward_seconds, module, inputs(usual._replace(batch=batch))),
            *(partial(forward_seconds, module, each) for each in sized),
            rounds=2,
        )
        multiples = [f"{seconds / base:.2f}x" for seconds in (threaded, batched / batch, training)]
        rows.append([f"`{name}`", milliseconds(base), f"{base / y:.3f}", *multiples])
        rows[-1] += [*map(milliseconds, by_size), peak]
    header = ["", f"{usual_label}, ms", "Y", "all cores", "in a batch", "with backward"]
    return table([*header, *(f"{label}, ms" for label, _ in others), f"{others[-1][0]}, MB"], rows)
