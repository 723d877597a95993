"""Running a detector over photo files."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from torchsal.apps.checks import check_finite
from torchsal.apps.planning import Job, plan_jobs
from torchsal.apps.transparency import flatten
from torchsal.data.decoding import count_pixels
from torchsal.data.images import read_dpi, read_image
from torchsal.data.writing import check_format, write_image
from torchsal.models.detector import Detector

type Render = Callable[[Tensor, Tensor], Tensor]  # a photo (3,H,W) and its map (1,H,W) -> a picture to write
type Failures = dict[Job, str | None]

PIXELS_IN_FLIGHT = 40_000_000  # photos are worked on side by side only while together they are this small
BATCH_PHOTOS = 8
BATCH_PIXELS = 5_000_000


class Outcomes(dict[Job, str | None]):
    """For each photo that was worked on, why it failed, or None.

    Attributes:
        skipped: the jobs that ``skip_existing`` left out.
        empty: the jobs whose map is nowhere above one half.
    """

    def __init__(self, jobs: Iterable[Job]) -> None:
        super().__init__(dict.fromkeys(jobs))
        self.skipped: list[Job] = []
        self.empty: set[Job] = set()


def process_files(
    model: nn.Module,
    inputs: Iterable[str | PathLike[str]],
    out: str | PathLike[str],
    renderers: Mapping[str, Render] | None = None,
    *,
    keep_alpha: bool = False,
    suffix: str | None = None,
    quality: int | None = None,
    skip_existing: bool = False,
    overwrite: bool = False,
    spare: Iterable[Path] = (),
    progress: bool = True,
) -> Outcomes:
    """Write the saliency map, or other pictures made from it, for each photo among some files and folders.

    Outputs are named after their photos, with sub-folders mirrored, and keep their dots per inch. A photo
    that fails does not stop the others. PyTorch's threads are shared out among the photos, so that decoding,
    the model and writing overlap.

    Args:
        model: any module that maps images (B,3,H,W) to maps (B,1,H,W).
        inputs: photos, or folders of them.
        out: the output folder, or a file if there is only one picture to write.
        renderers: by name, functions from a photo (3,H,W) and its map (1,H,W) to a picture. Several get a
            sub-folder each. By default the map itself is written.
        keep_alpha: give the renderers a photo that has transparency as RGBA, rather than on white.
        suffix: the format of the files in a folder, such as ``".jpg"``; PNG by default.
        quality: the quality of JPEG and WebP files, from 1 to 100.
        skip_existing: leave out the photos whose outputs are all there.
        overwrite: true also replaces files that torchsal did not write. The photos are never replaced.
        spare: further files that must never be replaced.
        progress: true shows a progress bar.

    Returns:
        For each photo that was worked on, why it failed, or None.
    """
    if isinstance(inputs, (str, PathLike)):
        inputs = [inputs]
    renderers = renderers or {"map": lambda image, saliency: saliency}
    planned = plan_jobs(inputs, out, list(renderers), overwrite, spare, suffix)
    for job in planned[:1]:
        check_format(job.targets[0], 3, quality)
    jobs = [job for job in planned if not (skip_existing and all(map(Path.exists, job.targets)))]
    outcomes = Outcomes(jobs)
    outcomes.skipped = [job for job in planned if job not in outcomes]
    threads = torch.get_num_threads()
    workers = max(1, min(threads, len(jobs)))
    # The detectors spend much of their time in Python, which threads cannot share out but a batch can.
    most = min(BATCH_PHOTOS, math.ceil(len(jobs) / workers)) if isinstance(model, Detector) else 1
    # CUDA's solvers fail if two threads are the first to call them, and MPS is not safe to share at all.
    turn = nullcontext() if all(weight.is_cpu for weight in model.parameters()) else threading.Lock()
    detect = partial(_detect, model, turn)
    work = partial(_process, detect, list(renderers.values()), keep_alpha, quality, outcomes.empty)
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        finished = _run_within_memory(pool, work, _batches(jobs, most), 2 * workers)
        outcomes.update(tqdm(finished, total=len(jobs), unit="photo", disable=not progress))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
    return outcomes


def _batches(jobs: list[Job], most: int) -> Iterator[tuple[list[Job], int]]:
    """The jobs in batches, each with its count of pixels."""
    batch: list[Job] = []
    total = 0
    for job in jobs:
        try:
            pixels = count_pixels(job.source)
        except ValueError, OSError:  # reading it fails again, and is reported then
            pixels = 0
        if batch and (len(batch) == most or total + pixels > BATCH_PIXELS):
            yield batch, total
            batch, total = [], 0
        batch.append(job)
        total += pixels
    yield batch, total


def _run_within_memory(
    pool: ThreadPoolExecutor,
    work: Callable[[list[Job]], Failures],
    batches: Iterable[tuple[list[Job], int]],
    ahead: int,
) -> Iterator[tuple[Job, str | None]]:
    running: dict[Future[Failures], int] = {}

    def collect() -> Iterator[tuple[Job, str | None]]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            del running[future]
            yield from future.result().items()

    for batch, pixels in batches:
        while running and (len(running) >= ahead or pixels + sum(running.values()) > PIXELS_IN_FLIGHT):
            yield from collect()
        running[pool.submit(work, batch)] = pixels
    while running:
        yield from collect()


@torch.inference_mode()
def _process(
    detect: Callable[[list[Tensor]], list[Tensor]],
    renderers: Sequence[Render],
    keep_alpha: bool,
    quality: int | None,
    empty: set[Job],
    jobs: list[Job],
) -> Failures:
    failures: Failures = dict.fromkeys(jobs)
    photos, maps = {}, {}
    for job in jobs:
        with _noting_failure(failures, [job]):
            photos[job] = read_image(job.source, keep_alpha=keep_alpha)
    if photos:
        with _noting_failure(failures, photos):
            maps = dict(zip(photos, detect(list(map(flatten, photos.values()))), strict=True))
    for job in list(maps):
        with _noting_failure(failures, [job]):
            check_finite(maps[job])
            if maps[job].amax() <= 0.5:
                empty.add(job)
            pictures = [render(photos[job], maps[job]) for render in renderers]
            del photos[job], maps[job]  # before encoding needs memory of its own
            dpi = read_dpi(job.source)
            for picture, target in zip(pictures, job.targets, strict=True):
                write_image(picture, target, quality=quality, dpi=dpi)
    return failures


def _detect(model: nn.Module, turn: AbstractContextManager[object], photos: list[Tensor]) -> list[Tensor]:
    with turn:
        images = [photo.to(next(model.parameters(), photo)) for photo in photos]
        if isinstance(model, Detector):
            maps = model.maps_of(images)
        else:
            maps = [model(image[None])[0] for image in images]
        return [saliency.to(photos[0]) for saliency in maps]


@contextmanager
def _noting_failure(failures: Failures, jobs: Iterable[Job]) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, MemoryError, RuntimeError) as error:  # torch reports a lack of memory so
        for job in jobs:
            reason = str(error).removeprefix(f"{job.source}: ") or type(error).__name__
            failures[job] = f"{job.source}: {reason}"
