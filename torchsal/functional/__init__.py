"""The mathematics: pure functions on batched tensors."""

from torchsal.functional.boundaries import border_lengths, boundary_sums, strong_edges
from torchsal.functional.facility import (
    Facilities,
    facility_location,
    open_facilities,
    soft_facility_location,
)
from torchsal.functional.harmonic import harmonic_profits, harmonic_solve, soft_harmonic_solve
from torchsal.functional.hypergraph import (
    hyperedge_saliency,
    hypergraph_incidence,
    pairwise_saliency,
    vertex_saliency,
)
from torchsal.functional.modes import mean_shift
from torchsal.functional.pooling import pool, unpool
from torchsal.functional.sparse import ConvergenceError, grid_edges, sparse_harmonic_solve
from torchsal.functional.superpixels import Superpixels, slic, soft_pool, soft_unpool
from torchsal.functional.svm import ls_svm

__all__ = [
    "ConvergenceError",
    "Facilities",
    "Superpixels",
    "border_lengths",
    "boundary_sums",
    "facility_location",
    "grid_edges",
    "harmonic_profits",
    "harmonic_solve",
    "hyperedge_saliency",
    "hypergraph_incidence",
    "ls_svm",
    "mean_shift",
    "open_facilities",
    "pairwise_saliency",
    "pool",
    "slic",
    "soft_facility_location",
    "soft_harmonic_solve",
    "soft_pool",
    "soft_unpool",
    "sparse_harmonic_solve",
    "strong_edges",
    "unpool",
    "vertex_saliency",
]
