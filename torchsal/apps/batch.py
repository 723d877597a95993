"""Running a detector over photo files."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from torchsal.apps.batching import BATCH_PHOTOS, batches, maps_of, side_by_side
from torchsal.apps.checks import check_finite
from torchsal.apps.planning import Job, plan_jobs
from torchsal.apps.transparency import flatten
from torchsal.data.files.images import read_dpi, read_image
from torchsal.data.files.writing import check_format, write_image
from torchsal.models.detector import Detector

type Render = Callable[[Tensor, Tensor], Tensor]  # a photo (3,H,W) and its map (1,H,W) -> a picture to write
type Failures = dict[Job, str | None]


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
    workers = max(1, min(torch.get_num_threads(), len(jobs)))
    # The detectors spend much of their time in Python, which threads cannot share out but a batch can.
    most = min(BATCH_PHOTOS, math.ceil(len(jobs) / workers)) if isinstance(model, Detector) else 1
    # CUDA's solvers fail if two threads are the first to call them, and MPS is not safe to share at all.
    turn = nullcontext() if all(weight.is_cpu for weight in model.parameters()) else threading.Lock()
    detect = partial(_detect, model, turn)
    work = partial(_process, detect, list(renderers.values()), keep_alpha, quality, outcomes.empty)
    sized = batches(((job, job.source) for job in jobs), most)
    with (
        closing(side_by_side(work, sized, workers)) as finished,
        tqdm(total=len(jobs), unit="photo", disable=not progress) as bar,
    ):
        for failures in finished:
            outcomes.update(failures)
            bar.update(len(failures))
    return outcomes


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
        maps = maps_of(model, [photo.to(next(model.parameters(), photo)) for photo in photos])
        return [saliency.to(photos[0]) for saliency in maps]


@contextmanager
def _noting_failure(failures: Failures, jobs: Iterable[Job]) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, MemoryError, RuntimeError) as error:  # torch reports a lack of memory so
        for job in jobs:
            reason = str(error).removeprefix(f"{job.source}: ") or type(error).__name__
            failures[job] = f"{job.source}: {reason}"
