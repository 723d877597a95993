"""Jiang's lazy evaluation of marginal gains (section 3.3.4), a peer of the batched greedy steps."""

import heapq

import numpy as np


def lazy_greedy(profit: np.ndarray, cost: float, max_open: int) -> list[int]:
    """The sites that open for profits (N,J), in order. A stale gain bounds the true one from above."""
    by_site, current = np.ascontiguousarray(profit.T), np.zeros_like(profit[:, 0])
    queue = [(-gain, site, 0) for site, gain in enumerate(by_site.clip(0).sum(1).tolist())]
    heapq.heapify(queue)
    opened: list[int] = []
    while queue and len(opened) < max_open and -queue[0][0] > cost:
        _, site, computed_at = heapq.heappop(queue)
        if computed_at == len(opened):
            opened.append(site)
            current = np.maximum(current, by_site[site])
        else:
            heapq.heappush(queue, (-float(np.maximum(by_site[site] - current, 0).sum()), site, len(opened)))
    return opened
