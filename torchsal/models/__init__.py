"""Whole detectors, which map RGB images (B,3,H,W) in [0,1] to saliency maps (B,1,H,W) in [0,1].

Build one with ``torchsal.create_model``, which also loads its weights. The arguments of each class are that
model's options. Besides ``forward``, each has ``explain``, which takes the same arguments and returns the
intermediate tensors by name.
"""

from importlib import import_module
from pkgutil import walk_packages

from torchsal.models.compact.compact import Compact
from torchsal.models.deep.deep import Deep
from torchsal.models.deep.labelfree import DeepLabelFree
from torchsal.models.detector import Detector
from torchsal.models.fused.fast import FusedFast
from torchsal.models.fused.fused import Fused
from torchsal.models.jiang.submodular import Submodular
from torchsal.models.li.chm import CHM
from torchsal.models.li.hypergraph import Hypergraph
from torchsal.models.li.svm import GlobalSVM, LocalSVM
from torchsal.models.registry import create_model, list_models, load_model, register
from torchsal.models.weights.format import save_weights

for _module in walk_packages(__path__, f"{__name__}."):  # each model registers itself when it is imported
    import_module(_module.name)

__all__ = [
    "CHM",
    "Compact",
    "Deep",
    "DeepLabelFree",
    "Detector",
    "Fused",
    "FusedFast",
    "GlobalSVM",
    "Hypergraph",
    "LocalSVM",
    "Submodular",
    "create_model",
    "list_models",
    "load_model",
    "register",
    "save_weights",
]
