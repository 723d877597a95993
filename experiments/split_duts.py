"""Lay out DUTS-train-all, DUTS-train and DUTS-val from the official DUTS-TR folder.

python -m experiments.split_duts DUTS-TR DATA
"""

import argparse
import shutil
from pathlib import Path

from torchsal.data import find_pairs

LISTS = Path(__file__).parent / "training"


def split(official: Path, data: Path) -> None:
    pairs = {pair.name: pair for pair in find_pairs(official)}
    parts = {name: set((LISTS / f"{name}.txt").read_text().split()) for name in ("DUTS-val", "DUTS-train")}
    if missing := sorted(set.union(*parts.values()) - pairs.keys()):
        raise SystemExit(
            f"{official} is not all of DUTS-TR: it lacks {len(missing)} photos, such as {missing[0]}"
        )
    for part, names in (parts | {"DUTS-train-all": pairs.keys() - parts["DUTS-val"]}).items():
        for kind in ("image", "mask"):
            folder = data / part / f"{kind}s"
            folder.mkdir(parents=True)
            for name in names:
                shutil.copy(getattr(pairs[name], kind), folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("official", type=Path, help="the unpacked DUTS-TR.zip")
    parser.add_argument("data", type=Path, help="the folder that TORCHSAL_DATA will name")
    split(**vars(parser.parse_args()))
