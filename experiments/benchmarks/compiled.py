"""Every model and layer under ``torch.compile``. All cores compile; then one row is timed at a time."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory

import torch
import torch._inductor.config

from experiments.benchmarks.modules import forward_seconds
from experiments.benchmarks.subjects import EAGER_ONLY, GRAPH_LAYERS, IMAGE_LAYERS, MODELS, Size, subjects
from experiments.common.tables import table
from experiments.common.timing import best_of, milliseconds

ALL = MODELS | IMAGE_LAYERS | GRAPH_LAYERS
_ready = {}  # in each worker, what it has compiled


def compiled(only: str | None) -> str:
    # A tuned model is nearly its untuned one, and compiling is slow.
    names = [name for name in ALL if name == only or not (only or name.endswith("-tuned"))]
    names = [name for name in names if name not in EAGER_ONLY]
    waiting, homes = iter(names), {}

    def keep_busy(worker: ProcessPoolExecutor) -> None:
        for name in waiting:
            worker.submit(_compile, name).result()
            homes[name] = worker

    spawn = multiprocessing.get_context("spawn")
    with TemporaryDirectory() as cache, ExitStack() as stack, ThreadPoolExecutor() as threads:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache  # or a second run would time the cache
        workers = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(os.cpu_count() or 1)]
        list(threads.map(keep_busy, workers))
        rows = [homes[name].submit(_row, name).result() for name in names]
    return table(["", "eager, ms", "`torch.compile`, ms", "compiling, s"], rows)


def _compile(name: str) -> None:
    torch.set_num_threads(1)
    torch._dynamo.config.recompile_limit = len(ALL)  # modules that share a class share this count
    torch._inductor.config.compile_threads = 1
    _, module, make_inputs = next(subjects(ALL, name))
    program, inputs = torch.compile(module, dynamic=False, fullgraph=True), make_inputs(Size())
    start = time.perf_counter()
    with torch.inference_mode():
        program(*inputs)
    _ready[name] = module, program, inputs, time.perf_counter() - start


def _row(name: str) -> list[str]:
    module, program, inputs, start_up = _ready[name]
    times = best_of(*(partial(forward_seconds, form, inputs) for form in (module, program)))
    return [f"`{name}`", *map(milliseconds, times), f"{start_up:.0f}"]
