"""Time and memory of every model and layer, changing one thing at a time from a base case."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from timeit import timeit

import torch
from torch import Tensor, nn

import torchsal
from experiments.tables import table
from experiments.timing import median_seconds, photo_batch, seconds_and_yardsticks
from torchsal import functional
from torchsal import nn as layers

Inputs = Callable[[int], tuple[Tensor, ...]]  # for so many images
Subject = tuple[str, nn.Module, Inputs]
BUDGET = 0.3  # seconds a cell
COMPILED = ["submodular", "fused-fast", "SLIC", "HarmonicSolve"]  # compiling every row takes too long


def nodes(batch: int, side: int = 14) -> Tensor:
    """Colours (B,side^2,3) of a coarse grid over the photos."""
    return nn.functional.adaptive_avg_pool2d(photo_batch(batch), side).flatten(2).mT.contiguous()


def graph(batch: int, side: int = 14) -> Tensor:
    return torch.exp(-(50 * torch.cdist(nodes(batch, side), nodes(batch, side)).square()).clamp(max=20))


def activations(batch: int) -> Tensor:
    """Random projections (B,64,19,25) of the photos' patches."""
    kernels = torch.randn(64, 3, 16, 16, generator=torch.Generator().manual_seed(0)) / 16
    return nn.functional.conv2d(photo_batch(batch) - 0.5, kernels, stride=16, padding=4)


def top_row(batch: int, side: int = 14) -> Tensor:
    return (torch.arange(side * side) < side).repeat(batch, 1)


def model_subjects(only: str | None) -> Iterator[Subject]:
    tuned = [(name, "tuned") for name in ("chm", "submodular")]
    for name, weights in [*((name, None) for name in torchsal.list_models()), *tuned]:
        label = f"{name}-tuned" if weights else name
        if only in (None, label):
            yield label, torchsal.create_model(name, weights=weights), lambda batch: (photo_batch(batch),)


def layer_subjects(only: str | None) -> Iterator[Subject]:
    def hyperedges(batch: int) -> tuple[Tensor, ...]:
        return layers.HypergraphIncidence()(nodes(batch)).detach(), graph(batch), top_row(batch).float()

    def labelled(batch: int) -> tuple[Tensor, ...]:
        return photo_batch(batch), functional.slic(photo_batch(batch), (15, 20)).labels

    subjects: list[tuple[nn.Module, Inputs]] = [
        (layers.SLIC(grid=(15, 20)), lambda batch: (photo_batch(batch),)),
        (layers.SuperpixelPool(count=300), labelled),
        (
            layers.LSSVM(kernel="rbf"),
            lambda batch: (nodes(batch), 1 - 2 * top_row(batch).float(), nodes(batch)[..., 0]),
        ),
        (layers.MeanShift(), lambda batch: (nodes(batch),)),
        (layers.HypergraphIncidence(), lambda batch: (nodes(batch),)),
        (layers.HyperedgeSaliency(), hyperedges),
        (layers.HarmonicSolve(), lambda batch: (graph(batch), nodes(batch), top_row(batch))),
        (layers.HarmonicProfits(), lambda batch: (graph(batch), nodes(batch)[..., 0])),
        (layers.FacilityLocation(), lambda batch: (graph(batch),)),
        (layers.HarmonicRefiner(), lambda batch: (activations(batch)[:, :1], photo_batch(batch))),
        (layers.LSSVM2d(), lambda batch: (activations(batch),)),
        (layers.HypergraphSaliency2d(), lambda batch: (activations(batch),)),
        (layers.FacilityLocation2d(), lambda batch: (activations(batch),)),
    ]
    for layer, inputs in subjects:
        if only in (None, type(layer).__name__):
            yield type(layer).__name__, layer, inputs


def forward_seconds(module: Callable[..., object], inputs: tuple[Tensor, ...], warm_up: int = 1) -> float:
    with torch.inference_mode():
        return median_seconds(lambda: module(*inputs), BUDGET, warm_up)


def training_seconds(module: nn.Module, inputs: tuple[Tensor, ...]) -> float:
    """Forward, then backward to the parameters and to the first input."""
    first = inputs[0].clone().requires_grad_()

    def step() -> None:
        output = module(first, *inputs[1:])
        parts = output if isinstance(output, tuple) else [output]
        next(part for part in parts if part.requires_grad).square().sum().backward()

    return median_seconds(step, BUDGET, 1)


def peak_megabytes(module: nn.Module, inputs: tuple[Tensor, ...]) -> float:
    """The most that the tensors of one forward pass hold at once, the result included."""
    with torch.inference_mode(), torch.profiler.profile(profile_memory=True) as profile:
        module(*inputs)
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]")) / 1e6


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"


def interfaces(subjects: Iterator[Subject]) -> str:
    rows = []
    for name, module, inputs in subjects:
        one, many = inputs(1), inputs(32)
        base, in_y = seconds_and_yardsticks(partial(forward_seconds, module, one))
        cells = [
            f"{in_y:.3f}",
            milliseconds(base),
            f"{training_seconds(module, one) / base:.1f}x",
        ]
        cells.append(milliseconds(forward_seconds(torch.jit.script(module), one, 4)))
        slow = base > 0.1  # one call is then a fair sample, and keeps the whole run short
        batch_seconds = once if slow else forward_seconds
        cells.append(milliseconds(batch_seconds(module, many) / 32))
        torch.set_num_threads(os.cpu_count() or 1)
        cells += [milliseconds(forward_seconds(module, one)), milliseconds(batch_seconds(module, many) / 32)]
        torch.set_num_threads(1)
        rows.append([f"`{name}`", *cells, f"{peak_megabytes(module, one):.0f}"])
    header = ["", "Y", "ms", "with backward", "TorchScript", "batch 32", "all threads", "both", "peak MB"]
    return table(header, rows)


def once(module: nn.Module, inputs: tuple[Tensor, ...]) -> float:
    with torch.inference_mode():
        return timeit(lambda: module(*inputs), number=1)


def sizes(only: str | None) -> str:
    shapes = {
        "64x64": (64, 64),
        "400x300": (300, 400),
        "1080p": (1080, 1920),
        "1.2 MP": (949, 1265),
        "12 MP": (3000, 4000),
    }
    images = {label: (photo_batch(1, *shape),) for label, shape in shapes.items()}
    rows = []
    for name, model, _ in model_subjects(only):
        seconds = {label: forward_seconds(model, inputs) for label, inputs in images.items()}
        growth = f"{seconds['12 MP'] / seconds['1.2 MP']:.1f}x"
        rows.append(
            [
                f"`{name}`",
                *map(milliseconds, seconds.values()),
                growth,
                f"{peak_megabytes(model, images['12 MP']):.0f}",
            ]
        )
    return table(["", *shapes, "10x pixels", "peak MB at 12 MP"], rows)


def time_and_memory(module: nn.Module, inputs: tuple[Tensor, ...]) -> str:
    return f"{milliseconds(forward_seconds(module, inputs))} ms, {peak_megabytes(module, inputs):.0f} MB"


def growth(only: str | None) -> str:
    rows = []
    for name in [name for name in ("hypergraph", "chm", "submodular") if only in (None, name)]:
        model = torchsal.create_model(name)
        cases = [
            (model, photo_batch(1)),
            (torchsal.create_model(name, grid=44, size=352), photo_batch(1)),
            (model, photo_batch(10)),
        ]
        cells = [time_and_memory(module, (images,)) for module, images in cases]
        rows.append([f"`{name}`", *cells])
    return table(["", "196 superpixels", "1936 superpixels", "10 images"], rows)


def compiled(only: str | None) -> str:
    rows = []
    wanted = [only] if only else COMPILED
    for name, module, inputs in [
        row for key in wanted for row in (*model_subjects(key), *layer_subjects(key))
    ]:
        program = torch.compile(module)
        start_up = once(program, inputs(1))
        times = [milliseconds(forward_seconds(form, inputs(1))) for form in (module, program)]
        rows.append([f"`{name}`", *times, f"{start_up:.0f}"])
    return table(["", "eager, ms", "`torch.compile`, ms", "compiling, s"], rows)
