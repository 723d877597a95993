"""Models and layers under ``torch.compile``. Compiling all of them takes over half an hour."""

import time
from functools import partial

import torch
from torch._inductor.utils import fresh_cache

from experiments.benchmarks.modules import forward_seconds
from experiments.benchmarks.subjects import EAGER_ONLY, FEATURE_LAYERS, GRAPH_LAYERS, IMAGE_LAYERS, MODELS
from experiments.common.tables import table
from experiments.common.timing import best_of


def compiled(only: str | None) -> str:
    rows = []
    for group in (MODELS, IMAGE_LAYERS, FEATURE_LAYERS, GRAPH_LAYERS):
        for name, module, make_inputs in group.subjects(only):
            if name in EAGER_ONLY:
                continue
            inputs = make_inputs(next(iter(group.sizes.values())))
            torch.compiler.reset()  # modules that share a class share a limit on recompiling
            with fresh_cache():
                program, start = torch.compile(module, dynamic=False, fullgraph=True), time.perf_counter()
                forward_seconds(program, inputs)
                start_up = time.perf_counter() - start
                eager, fast = best_of(*(partial(forward_seconds, form, inputs) for form in (module, program)))
            rows.append([f"`{name}`", f"{eager / fast:.2f}x", f"{start_up:.0f}"])
    return table(["", "speed-up", "compiling, s"], rows)
