"""Running a detector over photo files."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from torchsal.apps.planning import Job, plan_jobs
from torchsal.apps.segmentation import adaptive_mask, overlay
from torchsal.data.decoding import count_pixels
from torchsal.data.images import read_image, write_image

Render = Callable[[Tensor, Tensor], Tensor]  # a photo (3,H,W) and its map (1,H,W) -> a picture to write

RENDERERS: dict[str, Render] = {
    "map": lambda image, saliency: saliency,
    "mask": lambda image, saliency: adaptive_mask(saliency),
    "overlay": overlay,
}
PIXELS_IN_FLIGHT = 40_000_000  # photos are worked on side by side only while together they are this small


def process_files(
    model: nn.Module,
    inputs: Iterable[str | PathLike[str]],
    out: str | PathLike[str],
    renderers: Mapping[str, Render] | None = None,
    *,
    overwrite: bool = False,
    spare: Iterable[Path] = (),
    progress: bool = True,
) -> dict[Job, str | None]:
    """Write the saliency map, or whatever ``renderers`` make, of each photo among some files and folders.

    ``plan_jobs`` names the outputs, and takes ``overwrite`` and ``spare``. A photo that fails does not stop
    the others. Torch's threads are shared out among the photos, so that decoding, model and writing overlap.

    Returns:
        For each photo's job, why it failed, or None.
    """
    if isinstance(inputs, (str, PathLike)):
        inputs = [inputs]
    renderers = renderers or {"map": RENDERERS["map"]}
    jobs = plan_jobs(inputs, out, list(renderers), overwrite, spare)
    outcomes: dict[Job, str | None] = dict.fromkeys(jobs)
    threads = torch.get_num_threads()
    workers = max(1, min(threads, len(jobs)))
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        finished = _run_within_memory(
            pool, partial(_process, model, list(renderers.values())), jobs, 2 * workers
        )
        for job, failure in tqdm(finished, total=len(jobs), unit="photo", disable=not progress):
            outcomes[job] = failure
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
    return outcomes


def _run_within_memory(
    pool: ThreadPoolExecutor, work: Callable[[Job], str | None], jobs: list[Job], ahead: int
) -> Iterator[tuple[Job, str | None]]:
    running: dict[Future[str | None], tuple[Job, int]] = {}

    def collect() -> Iterator[tuple[Job, str | None]]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future)[0], future.result()

    for job in jobs:
        try:
            pixels = count_pixels(job.source)
        except (ValueError, OSError) as error:
            yield job, _describe(job, error)
            continue
        while running and (
            len(running) >= ahead or pixels + sum(size for _, size in running.values()) > PIXELS_IN_FLIGHT
        ):
            yield from collect()
        running[pool.submit(work, job)] = job, pixels
    while running:
        yield from collect()


@torch.inference_mode()
def _process(model: nn.Module, renderers: Sequence[Render], job: Job) -> str | None:
    try:
        for picture, target in zip(_render(model, renderers, job.source), job.targets, strict=True):
            write_image(picture, target)
    except (ValueError, OSError, MemoryError, RuntimeError) as error:  # torch reports a lack of memory so
        return _describe(job, error)
    return None


def _render(model: nn.Module, renderers: Sequence[Render], source: Path) -> list[Tensor]:
    """The photo is freed on return, before encoding needs memory of its own."""
    image = read_image(source)
    like = next(model.parameters(), image)
    saliency = model(image[None].to(like))[0].to(image)
    return [render(image, saliency) for render in renderers]


def _describe(job: Job, error: Exception) -> str:
    return f"{job.source}: {str(error).removeprefix(f'{job.source}: ') or type(error).__name__}"
