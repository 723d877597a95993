"""How the processes that load files are started."""

import multiprocessing
from typing import Any


def worker_options(workers: int) -> dict[str, Any]:
    """A DataLoader's options for this many processes, which start once and serve every epoch."""
    if not workers:
        return {}
    # The fork server, Linux's default, would run the caller's script again, and move a cached set into shared
    # memory, of which a container has little.
    method = multiprocessing.get_start_method().replace("forkserver", "fork")
    return {"num_workers": workers, "persistent_workers": True, "multiprocessing_context": method}
