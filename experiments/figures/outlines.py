"""Draw the refiner beside its peers on a public-domain photo: python -m experiments.figures.outlines"""

import torch
from skimage import data

import torchsal
from experiments.common import upsamplers
from experiments.figures.drawing import PICTURES, as_tensor, save, sheet

DETAILS = [(slice(5, 165), slice(135, 315)), (slice(190, 350), slice(250, 430))]  # the hair, and a shoulder


@torch.no_grad()
def main() -> None:
    image = as_tensor(data.astronaut())[None]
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
    rows = [{title: picture[0, :, *detail] for title, picture in pictures.items()} for detail in DETAILS]
    save(sheet(*rows, width=11), PICTURES / "outlines.jpg")


if __name__ == "__main__":
    main()
