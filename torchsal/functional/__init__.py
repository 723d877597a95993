"""The papers' equations, as pure functions on batched tensors.

"Li" is Li et al., *Contextual Hypergraph Modeling for Salient Object Detection* (2013), and "Jiang" is Jiang
and Davis, *Submodular Salient Region Detection* (2013).
"""

from torchsal.functional.boundaries import band_sums, border_lengths, boundary_sums, strong_edges
from torchsal.functional.contrast import colour_contrast, spatial_compactness
from torchsal.functional.facility import (
    Facilities,
    facility_location,
    open_facilities,
    soft_facility_location,
)
from torchsal.functional.graphs import cluster_representatives, gaussian_smooth, knn_affinity
from torchsal.functional.harmonic import harmonic_profits, harmonic_solve, soft_harmonic_solve
from torchsal.functional.hypergraph import (
    hyperedge_saliency,
    hypergraph_incidence,
    overlapping_incidence,
    pairwise_saliency,
    vertex_saliency,
)
from torchsal.functional.modes import mean_shift
from torchsal.functional.pooling import pool, unpool
from torchsal.functional.priors import centre_prior, colour_prior
from torchsal.functional.sparse import ConvergenceError, grid_edges, sparse_harmonic_solve
from torchsal.functional.superpixels import Superpixels, slic, soft_pool, soft_unpool
from torchsal.functional.svm import ls_svm
from torchsal.functional.windows import centre_surround_saliency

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
