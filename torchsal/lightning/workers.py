"""How files are loaded in several processes."""

import multiprocessing
from collections.abc import Iterator
from typing import Any

from torch.utils.data import DistributedSampler


class ShareSampler(DistributedSampler[int]):
    """One process's share of a data set. Unlike its base, it repeats nothing to make the shares equal."""

    def __init__(self, dataset: Any, processes: int, rank: int) -> None:
        super().__init__(dataset, processes, rank, shuffle=False)
        if len(dataset) < processes:
            raise ValueError(f"expected an image for each of {processes} processes, got {len(dataset)}")
        self.share = range(rank, len(dataset), processes)

    def __iter__(self) -> Iterator[int]:
        return iter(self.share)

    def __len__(self) -> int:
        return len(self.share)


def worker_options(workers: int) -> dict[str, Any]:
    """A DataLoader's options for this many processes, which start once and serve every epoch."""
    if not workers:
        return {}
    # The fork server, Linux's default, would run the caller's script again, and move a cached set into shared
    # memory, of which a container has little.
    method = multiprocessing.get_start_method().replace("forkserver", "fork")
    return {"num_workers": workers, "persistent_workers": True, "multiprocessing_context": method}
