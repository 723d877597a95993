"""Layers that hold parameters and call ``torchsal.functional``."""

from torchsal.nn.constrained import Fraction, Positive, paper_parameters
from torchsal.nn.facility import FacilityLocation
from torchsal.nn.harmonic import HarmonicProfits, HarmonicSolve
from torchsal.nn.hypergraph import HyperedgeSaliency, HypergraphIncidence, MeanShift
from torchsal.nn.sparse import SparseHarmonicSolve
from torchsal.nn.superpixels import SLIC, SuperpixelPool
from torchsal.nn.svm import LSSVM

__all__ = [
    "LSSVM",
    "SLIC",
    "FacilityLocation",
    "Fraction",
    "HarmonicProfits",
    "HarmonicSolve",
    "HyperedgeSaliency",
    "HypergraphIncidence",
    "MeanShift",
    "Positive",
    "SparseHarmonicSolve",
    "SuperpixelPool",
    "paper_parameters",
]
