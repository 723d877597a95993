"""Taking many photos through a model: in batches, on several threads, within a bound on memory."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

import torch
from torch import Tensor, nn

from torchsal.data.files.decoding import count_pixels
from torchsal.models.detector import Detector

BATCH_PHOTOS, BATCH_PIXELS = 8, 5_000_000
PIXELS_IN_FLIGHT = 100_000_000  # batches run side by side only while together they are this small


def batches[Item](photos: Iterable[tuple[Item, Path]], most: int) -> Iterator[tuple[list[Item], int]]:
    """Items in batches of at most ``most``, each batch with the number of pixels in its items' files."""
    batch: list[Item] = []
    total = 0
    for item, path in photos:
        try:
            pixels = count_pixels(path)
        except ValueError, OSError:  # reading it fails again, and is reported then
            pixels = 0
        if batch and (len(batch) == most or total + pixels > BATCH_PIXELS):
            yield batch, total
            batch, total = [], 0
        batch.append(item)
        total += pixels
    yield batch, total


def side_by_side[Batch, Result](
    work: Callable[[Batch], Result], sized: Iterable[tuple[Batch, int]], workers: int
) -> Generator[Result]:
    """The results of ``work`` as they finish. Small operations gain little from sharing PyTorch's threads."""
    work = torch.inference_mode()(work)
    if workers == 1:  # in the caller's thread, to which autocast belongs
        yield from (work(batch) for batch, _ in sized)
        return
    running: dict[Future[Result], int] = {}

    def collect() -> Iterator[Result]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            del running[future]
            yield future.result()

    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        for batch, pixels in sized:
            spare = PIXELS_IN_FLIGHT - pixels
            while running and (len(running) >= 2 * workers or sum(running.values()) > spare):
                yield from collect()
            running[pool.submit(work, batch)] = pixels
        while running:
            yield from collect()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def maps_of(model: nn.Module, images: Sequence[Tensor]) -> list[Tensor]:
    """The maps (1,h,w) of images (3,H,W) of any sizes, by any module."""
    if isinstance(model, Detector):
        return model.maps_of(images)
    outputs = [model(image[None]) for image in images]
    for output in outputs:
        if not (isinstance(output, Tensor) and output.shape[:-2] == (1, 1)):
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise ValueError(f"expected the model to return maps (B,1,H,W), got {found}")
    return [output[0] for output in outputs]
