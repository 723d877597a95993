"""Run the code of docs/layers.md on a photo, and draw its results: python -m experiments.figures.layers"""

from contextlib import chdir
from functools import partial
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import torch
from matplotlib import colormaps
from skimage import data, draw, segmentation
from torch import Tensor

import torchsal
from experiments.common import pages
from experiments.common.tables import DOCS
from experiments.figures.drawing import PICTURES, as_tensor, in_blocks, principal_colours, save, sheet
from torchsal._ops.maps import stretch_maps
from torchsal._ops.resampling import resize
from torchsal.functional import pool, unpool


def coloured(values: Tensor, palette: str) -> Tensor:
    """(3,H,W) for a plane (H,W) of fractions, or of indices into the palette."""
    return torch.from_numpy(colormaps[palette](values.numpy())[..., :3]).permute(2, 0, 1)


def signed(values: Tensor) -> Tensor:
    """A plane from blue at -1 to red at +1."""
    return coloured((values + 1) / 2, "coolwarm")


def node_centres(labels: Tensor) -> Tensor:
    """The row and column (N,2) in the middle of each superpixel."""
    places = torch.stack(torch.meshgrid(*map(torch.arange, labels.shape[1:]), indexing="ij"))
    return pool(places[None].float(), labels, int(labels.max()) + 1)[0][0].round().long()


def graph_picture(page: SimpleNamespace) -> Tensor:
    """The photo, dimmed, under edges whose brightness is their affinity."""
    picture, centres = page.image[0] * 0.4, node_centres(page.labels).tolist()
    for first, second in page.affinity[0].triu().nonzero().tolist():
        line = (slice(None), *draw.line(*centres[first], *centres[second]))
        picture[line] = picture[line].lerp(torch.ones(()), page.affinity[0, first, second].sqrt())
    return picture


def with_dots(picture: Tensor, places: Tensor) -> Tensor:
    for place in places.tolist():
        for radius, shade in ((6, 0), (4, 1)):
            picture[:, *draw.disk(place, radius, shape=picture.shape[1:])] = shade
    return picture


def on_nodes(page: SimpleNamespace) -> dict[str, dict[str, Tensor]]:
    """The pictures of the layers that work on a graph."""

    def painted(values: Tensor) -> Tensor:
        return unpool(values.view(1, -1, 1), page.labels)[0, 0]

    def groups(shares: Tensor) -> Tensor:
        return coloured(painted(shares.argmax(-1).unique(return_inverse=True)[1] % 20), "tab20")

    photo, mosaic, graph, centres = (
        page.image[0],
        page.mosaic[0],
        graph_picture(page),
        node_centres(page.labels),
    )
    outlined = photo.masked_fill(
        torch.from_numpy(segmentation.find_boundaries(page.labels[0].numpy(), mode="inner")), 1
    )
    known = signed(painted(page.values * page.known))
    fine, coarse = map(groups, page.incidence.chunk(2, -1))
    opened = page.facilities.order[page.facilities.order >= 0]
    marks = torch.nn.functional.max_pool2d(-page.marks.view_as(page.stroke), 7, 1, 3).relu()  # a visible edge
    profits = {
        f"out: profits from site {number}": with_dots(
            coloured(painted(page.profits[0, :, site]), "viridis"), centres[[site]]
        )
        for number, site in enumerate(opened[:2].tolist(), 1)
    }
    return {
        "SLIC": {"in: a photo": photo, "out: superpixels": outlined},
        "SuperpixelPool": {"in: a photo and its superpixels": outlined, "out: a colour for each": mosaic},
        "LSSVM": {
            "in: features": mosaic,
            "in: known nodes": known,
            "out: decisions": signed(painted(page.decisions)),
        },
        "HarmonicSolve": {
            "in: affinities": graph,
            "in: known nodes": known,
            "out: values": signed(painted(page.spread)),
        },
        "SparseHarmonicSolve": {
            "in: a node for each pixel": photo,
            "in: known pixels": signed((page.stroke - marks)[0, 0]),
            "out: values": signed(page.walked.view(photo.shape[1:])),
        },
        "MeanShift": {"in: colours": mosaic, "out: their modes": unpool(page.modes, page.labels)[0]},
        "HypergraphIncidence": {
            "in: colours": mosaic,
            "out: narrow bandwidth": fine,
            "out: wide bandwidth": coarse,
        },
        "HyperedgeSaliency": {
            "in: hyperedges": fine,
            "in: strong edges": page.strong[0],
            "out: saliency": stretch_maps(painted(page.scores))[None],
        },
        "HarmonicProfits": {"in: affinities": graph} | profits,
        "FacilityLocation": {
            "the nodes": mosaic,
            "out: facilities and their regions": with_dots(groups(page.regions), centres[opened]),
        },
    }


def on_features(page: SimpleNamespace) -> dict[str, dict[str, Tensor]]:
    """The pictures of the layers that go into a network."""
    enlarged = partial(in_blocks, like=page.image)
    given = {"the photo": page.image[0], "in: features": enlarged(principal_colours(page.features))}
    return {
        "LSSVM2d": given | {"out: a cue": signed(enlarged(page.svm_cue)[0])},
        "HypergraphSaliency2d": given | {"out: a cue": stretch_maps(enlarged(page.hypergraph_cue))},
        "FacilityLocation2d": given | {"out: a cue": enlarged(page.facility_cue)},
        "HarmonicRefiner": {
            "in: a photo": page.image[0],
            "in: coarse logits": enlarged(page.coarse).sigmoid(),
            "out: refined logits": page.refined[0].sigmoid(),
        },
    }


@torch.no_grad()
def main() -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        torchsal.write_image(resize(as_tensor(data.coffee())[None], 256, 384)[0], "photo.jpg", quality=100)
        page = SimpleNamespace(**pages.run(pages.examples(DOCS / "layers.md")))
    for layer, pictures in (on_nodes(page) | on_features(page)).items():
        save(sheet(pictures, width=3 * len(pictures)), PICTURES / "layers" / f"{layer}.jpg")


if __name__ == "__main__":
    main()
