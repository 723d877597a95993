"""Train the shipped models into runs/ and then into the package.

TORCHSAL_DATA=DATA python -m experiments.train_shipped refiner compact deep fused chm-tuned
"""

import argparse
import shutil
from pathlib import Path

import torch
import yaml

import torchsal
from experiments.common.datasets import data_folder
from experiments.training import compact, deep, deep_fast, last_stage, refiner
from torchsal.cli import fit
from torchsal.models.registry import SHIPPED

CONFIGS = Path(__file__).parents[1] / "configs"
SCRIPTS = {
    "compact": compact.train,
    "deep": deep.train,
    "deep-fast": deep_fast.train,
    "refiner": refiner.train,
}  # beyond what a config can say


def train(config: str) -> Path:
    """Run a config to its end, from where it stopped if it has run before, and give the best weights."""
    path, out = CONFIGS / f"{config}.yaml", Path("runs") / config
    finished = out / "finished"
    if finished.exists() and finished.read_text() != path.read_text():
        raise SystemExit(f"{out} was trained with another version of {path}; remove it to train again")
    if not finished.exists():
        arguments = [f"--config={path}", f"--out={out}", "--resume"]
        arguments += [f"--data.{part}={data_folder(f'DUTS-{part}')}" for part in ("train", "val")]
        if config == "fused":
            options = yaml.safe_load(path.read_text()).get("options", {})
            arguments.append(f"--weights={with_trained_encoder(options, out / 'start.pt')}")
        fit.main(arguments)
        finished.write_text(path.read_text())
    return out / "weights.pt"


def self_train() -> None:
    """In int8, which nearly halves the backbone's one pass over the photos."""
    out, photos = Path("runs/self-train"), data_folder("DUTS-train-all") / "images"
    fit.main(
        [
            "--config=self-train",
            f"--data.train={photos}",
            f"--out={out}",
            "--options.precision=int8",
            "--resume",
        ]
    )
    torchsal.save_weights(
        torchsal.load_model(out / "weights.pt", precision="float32"), SHIPPED / "deep-labelfree.pt"
    )


def with_trained_encoder(options: dict[str, object], path: Path) -> Path:
    """Write the weights of a fresh fused model whose encoder is that of configs/fused-encoder.yaml."""
    encoder = torchsal.load_model(train("fused-encoder")).encoder
    torch.manual_seed(0)
    model = torchsal.create_model("fused", weights="untrained", **options)
    model.encoder.load_state_dict(encoder.state_dict())
    torchsal.save_weights(model, path)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "names",
        nargs="+",
        choices=[*SCRIPTS, "deep-labelfree", "fused", "fused-fast", "chm-tuned", "submodular-tuned"],
    )
    for name in parser.parse_args().names:
        if name in SCRIPTS:
            SCRIPTS[name]()
            if name in last_stage.STAGES:
                last_stage.train(name)
        elif name == "deep-labelfree":
            self_train()
        elif name.startswith("fused"):
            train(name)
            last = train(f"{name}-grey").with_name(
                "last.ckpt"
            )  # DUTS-val has too few grey photos to choose by
            torchsal.save_weights(torchsal.load_model(last), SHIPPED / f"{name}.pt")
        else:
            shutil.copyfile(train(name), SHIPPED / f"{name}.pt")
