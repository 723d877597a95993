"""Time ``SaliencyScores`` against PySODMetrics on the same maps, and compare their results.

PySODMetrics pins old libraries, so it is installed without them:

    pip install --no-deps --target peers pysodmetrics==1.6.2
    PYTHONPATH=peers python -m experiments.benchmarks.metrics DATA/SOD/masks DATA/SOD-maps-DSS
"""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path

import py_sod_metrics
import torch

from experiments.common.tables import table
from torchsal.data import find_images, read_map, read_mask
from torchsal.metrics import SaliencyScores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("masks", type=Path)
    parser.add_argument("maps", type=Path, help="PNG files with the masks' stems and sizes")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "This class will be removed")

    peers = [getattr(py_sod_metrics, name)() for name in ("Fmeasure", "MAE", "Smeasure", "Emeasure")]
    peers.append(py_sod_metrics.WeightedFmeasure())
    ours = {"torchsal, all": SaliencyScores(), "torchsal, histogram only": SaliencyScores(["max_f", "mae"])}
    seconds: Counter[str] = Counter()
    paths = find_images(arguments.masks)
    for path in paths:
        mask = read_mask(path)[None]
        saliency = read_map(arguments.maps / f"{path.stem}.png")[None].mul(255).round().byte()
        grey, truth = saliency[0, 0].numpy(), mask[0, 0].byte().numpy() * 255
        start = time.process_time()
        for peer in peers:
            peer.step(grey, truth)
        seconds["PySODMetrics"] += time.process_time() - start
        for name, scores in ours.items():
            start = time.process_time()
            scores.update(saliency, mask)
            seconds[name] += time.process_time() - start

    rows = [[name, f"{1000 * total / len(paths):.2f}"] for name, total in seconds.items()]
    print(table(["scorer", "ms an image"], rows))
    found = {key: value for peer in peers for key, value in peer.get_results().items()}
    expected = {
        "max_f": found["fm"]["curve"].max(),
        "mean_f": found["fm"]["curve"].mean(),
        "adaptive_f": found["fm"]["adp"],
        "mae": found["mae"],
        "s_measure": found["sm"],
        "max_e": found["em"]["curve"].max(),
        "mean_e": found["em"]["curve"].mean(),
        "adaptive_e": found["em"]["adp"],
        "weighted_f": found["wfm"],
    }
    computed = ours["torchsal, all"].compute()
    print(f"\nlargest difference: {max(abs(computed[key].item() - expected[key]) for key in expected):.1e}")


if __name__ == "__main__":
    main()
