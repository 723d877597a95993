"""Draw the refiner beside its peers on a public-domain photo: python -m experiments.figures.outlines"""

import torch
from matplotlib.figure import Figure
from skimage import data

import torchsal
from experiments.common import upsamplers
from experiments.common.tables import DOCS

DETAILS = [(slice(5, 165), slice(135, 315)), (slice(190, 350), slice(250, 430))]  # the hair, and a shoulder


@torch.no_grad()
def main() -> None:
    image = torch.from_numpy(data.astronaut()).permute(2, 0, 1)[None] / 255
    logits = torch.nn.functional.adaptive_avg_pool2d(
        torchsal.create_model("deep").explain(image)["coarse"], 48
    )
    pictures = {
        "photo": image,
        "bilinear": upsamplers.bilinear(logits, image),
        "guided filter": upsamplers.guided_filter(logits, image, 0.01, 1e-4),
        "DenseCRF": upsamplers.dense_crf(logits, image, 0.015, 10),
        "closed-form matting": upsamplers.closed_form(logits, image, 0.02),
        "HarmonicRefiner": upsamplers.refiner(logits, image),
    }
    figure = Figure((2.2 * len(pictures), 4.3), layout="constrained")
    for column, (title, picture) in zip(figure.subplots(2, len(pictures)).T, pictures.items(), strict=True):
        column[0].set_title(title, fontsize=14)
        for axes, detail in zip(column, DETAILS, strict=True):
            axes.imshow(picture[0].permute(1, 2, 0)[detail], cmap="gray", vmin=0, vmax=1)
            axes.set_axis_off()
    figure.savefig(DOCS / "outlines.jpg", dpi=90, pil_kwargs={"quality": 90})


if __name__ == "__main__":
    main()
