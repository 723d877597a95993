"""The layers: modules that hold learnable constants and call ``torchsal.functional``.

"Li" is Li et al., *Contextual Hypergraph Modeling for Salient Object Detection* (2013), and "Jiang" is Jiang
and Davis, *Submodular Salient Region Detection* (2013).
"""

from torchsal.nn.constrained import Fraction, Positive, paper_parameters
from torchsal.nn.context import SaliencyContext
from torchsal.nn.facility import FacilityLocation
from torchsal.nn.feature_maps import FacilityLocation2d, HypergraphSaliency2d, LSSVM2d
from torchsal.nn.harmonic import HarmonicProfits, HarmonicSolve
from torchsal.nn.hypergraph import HyperedgeSaliency, HypergraphIncidence, MeanShift
from torchsal.nn.refiner.layer import HarmonicRefiner
from torchsal.nn.sparse import SparseHarmonicSolve
from torchsal.nn.superpixels import SLIC, SuperpixelPool
from torchsal.nn.svm import LSSVM

__all__ = [
    "LSSVM",
    "SLIC",
    "FacilityLocation",
    "FacilityLocation2d",
    "Fraction",
    "HarmonicProfits",
    "HarmonicRefiner",
    "HarmonicSolve",
    "HyperedgeSaliency",
    "HypergraphIncidence",
    "HypergraphSaliency2d",
    "LSSVM2d",
    "MeanShift",
    "Positive",
    "SaliencyContext",
    "SparseHarmonicSolve",
    "SuperpixelPool",
    "paper_parameters",
]
