"""The papers' equations, as pure functions on batched tensors.

"Li" is Li et al., *Contextual Hypergraph Modeling for Salient Object Detection* (2013), and "Jiang" is Jiang
and Davis, *Submodular Salient Region Detection* (2013).
"""

from torchsal.functional.jiang.contrast import colour_contrast, spatial_compactness
from torchsal.functional.jiang.facility import (
    Facilities,
    facility_location,
    open_facilities,
    soft_facility_location,
)
from torchsal.functional.jiang.graphs import cluster_representatives, gaussian_smooth, knn_affinity
from torchsal.functional.jiang.harmonic import harmonic_profits, harmonic_solve, soft_harmonic_solve
from torchsal.functional.jiang.priors import centre_prior, colour_prior
from torchsal.functional.li.boundaries import band_sums, border_lengths, boundary_sums, strong_edges
from torchsal.functional.li.hypergraph import (
    hyperedge_saliency,
    hypergraph_incidence,
    overlapping_incidence,
    pairwise_saliency,
    vertex_saliency,
)
from torchsal.functional.li.modes import mean_shift
from torchsal.functional.li.svm import ls_svm
from torchsal.functional.li.windows import centre_surround_saliency
from torchsal.functional.solvers.sparse import ConvergenceError, grid_edges, sparse_harmonic_solve
from torchsal.functional.superpixels.pooling import pool, unpool
from torchsal.functional.superpixels.slic import Superpixels, slic, soft_pool, soft_unpool

__all__ = [
    "ConvergenceError",
    "Facilities",
    "Superpixels",
    "band_sums",
    "border_lengths",
    "boundary_sums",
    "centre_prior",
    "centre_surround_saliency",
    "cluster_representatives",
    "colour_contrast",
    "colour_prior",
    "facility_location",
    "gaussian_smooth",
    "grid_edges",
    "harmonic_profits",
    "harmonic_solve",
    "hyperedge_saliency",
    "hypergraph_incidence",
    "knn_affinity",
    "ls_svm",
    "mean_shift",
    "open_facilities",
    "overlapping_incidence",
    "pairwise_saliency",
    "pool",
    "slic",
    "soft_facility_location",
    "soft_harmonic_solve",
    "soft_pool",
    "soft_unpool",
    "sparse_harmonic_solve",
    "spatial_compactness",
    "strong_edges",
    "unpool",
    "vertex_saliency",
]
