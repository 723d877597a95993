"""The public data sets, each a folder of that name under ``TORCHSAL_DATA``."""

import os
from functools import cache
from pathlib import Path

from torchsal.data.datasets import SaliencyDataset
from torchsal.data.pairs import find_pairs


def data_folder(name: str) -> Path:
    """Where the data set ``name`` is."""
    if "TORCHSAL_DATA" not in os.environ:
        raise SystemExit(f"set TORCHSAL_DATA to the folder that holds {name}")
    return Path(os.environ["TORCHSAL_DATA"]) / name


@cache
def dataset(name: str) -> SaliencyDataset:
    """Its photos and masks."""
    return SaliencyDataset(find_pairs(data_folder(name)))
