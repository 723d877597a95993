"""Time and memory of every model and layer, changing one thing at a time from a base case."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor, nn

from experiments.benchmarks.subjects import (
    BUILDERS,
    EAGER_ONLY,
    GRAPH_LAYERS,
    IMAGE_LAYERS,
    MODELS,
    Size,
    Subject,
    subjects,
)
from experiments.common.tables import table
from experiments.common.timing import best_of, median_seconds, milliseconds, yardstick

BUDGET = 0.15  # seconds a cell and round
SHAPES = {
    "64x64": Size(1, 64, 64),
    "400x300": Size(),
    "1080p": Size(1, 1080, 1920),
    "1.2 MP": Size(1, 949, 1265),
    "12 MP": Size(1, 3000, 4000),
}
FINE = {"grid": 44, "size": 352}  # ten times the superpixels, each of as many pixels
FINE_OPTIONS = {
    **dict.fromkeys(["hypergraph", "chm", "submodular"], FINE),
    "fused": {"views": [[44, 64], [35, 80]], "size": 352},
    "fused-fast": {"grid": 32, "size": 256},
}


def forward_seconds(module: Callable[..., object], inputs: tuple[Tensor, ...], threads: int = 1) -> float:
    torch.set_num_threads(threads)
    with torch.inference_mode():
        seconds = median_seconds(lambda: module(*inputs), BUDGET, 0)
    torch.set_num_threads(1)
    return seconds


def training_seconds(module: nn.Module, inputs: tuple[Tensor, ...]) -> float:
    """Forward, then backward to the parameters and to the first input."""
    first = inputs[0].clone().requires_grad_()

    def step() -> None:
        output = module(first, *inputs[1:])
        parts = output if isinstance(output, tuple) else [output]
        next(part for part in parts if part.requires_grad).square().sum().backward()

    return median_seconds(step, BUDGET, 0)


def peak_megabytes(module: nn.Module, inputs: tuple[Tensor, ...]) -> float:
    """The most that the tensors of one forward pass hold at once, the result included."""
    with torch.inference_mode(), torch.profiler.profile(profile_memory=True) as profile:
        module(*inputs)
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]")) / 1e6


def interfaces(group: Iterator[Subject]) -> str:
    rows, cores = [], os.cpu_count() or 1
    for name, module, inputs in group:
        one, many = inputs(Size()), inputs(Size(32))
        scripted = module if name in EAGER_ONLY else torch.jit.script(module)
        forward_seconds(scripted, one)  # TorchScript optimises during its first calls
        singles = [(module, one), (scripted, one), (module, one, cores)]
        measures = [partial(training_seconds, module, one), yardstick]
        measures += [partial(forward_seconds, *case) for case in singles]
        batches = [partial(forward_seconds, module, many, threads) for threads in (1, cores)]
        if forward_seconds(module, one) < 0.1:
            times = best_of(*measures, *batches)
        else:  # one batch is then a fair sample, and keeps the whole run short
            times = best_of(*measures) + best_of(*batches, rounds=1)
        training, y, base, script, threaded, batch, both = times
        cells = [f"{base / y:.3f}", milliseconds(base), f"{training / base:.1f}x"]
        cells += ["" if name in EAGER_ONLY else milliseconds(script)]
        cells += map(milliseconds, [batch / 32, threaded, both / 32])
        rows.append([f"`{name}`", *cells, f"{peak_megabytes(module, one):.0f}"])
    header = ["", "Y", "ms", "with backward", "TorchScript", "batch 32", "all threads", "both", "peak MB"]
    return table(header, rows)


def sizes(only: str | None) -> str:
    rows = []
    for name, module, inputs in subjects(MODELS | IMAGE_LAYERS, only):
        cases = {label: inputs(size) for label, size in SHAPES.items()}
        times = best_of(*(partial(forward_seconds, module, case) for case in cases.values()), rounds=2)
        seconds = dict(zip(cases, times, strict=True))
        factor, peak = seconds["12 MP"] / seconds["1.2 MP"], peak_megabytes(module, cases["12 MP"])
        rows.append([f"`{name}`", *map(milliseconds, seconds.values()), f"{factor:.1f}x", f"{peak:.0f}"])
    return table(["", *SHAPES, "10x pixels", "peak MB at 12 MP"], rows)


def growth(only: str | None) -> str:
    rows = []
    for name, module, inputs in subjects({name: MODELS[name] for name in FINE_OPTIONS} | GRAPH_LAYERS, only):
        finer = BUILDERS[name](**FINE_OPTIONS[name]) if name in FINE_OPTIONS else module
        cases = [(module, inputs(Size())), (finer, inputs(Size(side=44))), (module, inputs(Size(10)))]
        times = map(milliseconds, best_of(*(partial(forward_seconds, *case) for case in cases), rounds=2))
        cells = [
            f"{time} ms, {peak_megabytes(*case):.0f} MB" for time, case in zip(times, cases, strict=True)
        ]
        rows.append([f"`{name}`", *cells])
    return table(["", "default", "10x superpixels", "10 images"], rows)
