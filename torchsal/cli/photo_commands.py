"""What the commands that turn photos into pictures share."""

import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from jsonargparse import Namespace
from torch import Tensor, nn

from torchsal.apps.batch import Outcomes, Render, process_files
from torchsal.apps.checks import check_protect
from torchsal.apps.faces import WithFaces, detect_faces, face_cascade, has_face_prior
from torchsal.apps.planning import output_suffix
from torchsal.apps.segmentation import MapKind
from torchsal.apps.selection.selector import SELECTION_MODEL, WithMarks
from torchsal.apps.transparency import flatten
from torchsal.cli.marks import add_mark_arguments
from torchsal.cli.model_arguments import add_model_arguments, model_from_arguments
from torchsal.cli.parser import OVERWRITE_HELP, Parser, parse_path
from torchsal.data import read_mask
from torchsal.data.files.decoding import note_further_frames
from torchsal.data.files.finding import find_other_files
from torchsal.data.files.writing import ALPHA_SUFFIXES

SUFFIXES = {"png": ".png", "jpeg": ".jpg", "jpg": ".jpg", "webp": ".webp", "tiff": ".tif", "tif": ".tif"}
HEAD_MARGIN = 0.4  # around a face's box
NAMED = 3  # of the files passed over


def photo_parser(command: str, protects: bool = False) -> Parser:
    """A parser for inputs, an output and a model."""
    parser = Parser(command)
    parser.add_argument(
        "inputs", nargs="+", type=parse_path, metavar="INPUT", help="photos, or folders of them"
    )
    parser.add_argument(
        "--out",
        required=True,
        type=parse_path,
        metavar="DIR",
        help="the output folder, or a file for one photo",
    )
    parser.add_argument("--format", choices=list(SUFFIXES), help="of the files in a folder (default: png)")
    parser.add_argument(
        "--quality", type=int, metavar="1-100", help="of JPEG (default: 95) and WebP (default: lossless)"
    )
    parser.add_argument("--skip-existing", action="store_true", help="leave out the photos that are done")
    parser.add_argument("--overwrite", action="store_true", help=OVERWRITE_HELP)
    parser.add_argument("--quiet", action="store_true", help="print only failures and notices")
    parser.add_argument(
        "--faces",
        action="store_true",
        help="detect faces, for crop and retarget to spare and for submodular's prior",
    )
    if protects:
        summary = "a mask of the photo's size: white for what to keep"
        parser.add_argument("--protect", type=parse_path, metavar="MASK", help=summary)
    add_mark_arguments(parser)
    add_model_arguments(parser)
    return parser


def photo_model(arguments: Namespace) -> nn.Module:
    """The model that the arguments describe."""
    has_marks = arguments.keep or arguments.drop or arguments.box
    if has_marks and not (arguments.model or arguments.weights):
        arguments.model = SELECTION_MODEL
    try:
        model = model_from_arguments(arguments)
    except ImportError as error:
        raise ImportError(f"{error}; or choose a --model that needs no download") from None
    spares_faces = "protect" in arguments
    if arguments.faces and (has_face_prior(model) or not spares_faces):
        model = WithFaces(model)
    return WithMarks(model, arguments.keep, arguments.drop, arguments.box) if has_marks else model


def map_kind(model: nn.Module) -> MapKind:
    """How to cut the model's maps. Unless it says otherwise, they are probabilities to be refined."""
    return getattr(model, "map_kind", "coarse")


def holds_alpha(arguments: Namespace) -> bool:
    """Whether the format of the outputs has transparency."""
    return output_suffix(arguments.out, SUFFIXES.get(arguments.format)) in ALPHA_SUFFIXES


def protection(arguments: Namespace) -> Callable[[Tensor], Tensor | None]:
    """What ``--protect`` and ``--faces`` spare in a photo."""
    given = read_mask(arguments.protect) if arguments.protect else None
    if arguments.protect:
        note_further_frames(arguments.protect)
    if arguments.faces:
        face_cascade()

    def protect(image: Tensor) -> Tensor | None:
        check_protect(given, image[:1])
        if not arguments.faces:
            return given
        heads = detect_faces(flatten(image)[None], HEAD_MARGIN)[0] > 0
        return heads if given is None else heads | given

    return protect


def run_on_photos(
    arguments: Namespace,
    model: nn.Module,
    renderers: Mapping[str, Render],
    keep_alpha: bool = False,
    spare: Sequence[Path] = (),
) -> int:
    """Process the photos, say how it went, and return the exit status. No file in ``spare`` is replaced."""
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as tidily as on Ctrl-C
    try:
        outcomes = process_files(
            model,
            arguments.inputs,
            arguments.out,
            renderers,
            keep_alpha=keep_alpha,
            suffix=SUFFIXES.get(arguments.format),
            quality=arguments.quality,
            skip_existing=arguments.skip_existing,
            overwrite=arguments.overwrite,
            spare=[*spare, arguments.protect] if arguments.get("protect") else spare,
            progress=not arguments.quiet,
        )
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
    for job, failure in outcomes.items():
        if failure:
            print(f"failed: {failure}", file=sys.stderr)
        elif job in outcomes.empty and renderers.keys() & {"cutout", "mask"}:
            print(f"notice: {job.source}: nothing stands out, so the result is empty", file=sys.stderr)
    if not arguments.quiet:
        print(_summary(outcomes, arguments.inputs, arguments.out))
    return 1 if any(outcomes.values()) else 0


def _summary(outcomes: Outcomes, inputs: list[Path], out: Path) -> str:
    parts = [f"{list(outcomes.values()).count(None)} of {len(outcomes)} photos written to {out}"]
    if outcomes.skipped:
        parts.append(f"{len(outcomes.skipped)} skipped as done already")
    passed_over = [file for path in inputs if path.is_dir() for file in find_other_files(path)]
    for files, what in (
        (outcomes.left_out, "left out as earlier results"),
        (passed_over, "passed over without an image suffix"),
    ):
        if files:
            names = ", ".join([file.name for file in files[:NAMED]] + ["..."] * (len(files) > NAMED))
            parts.append(f"{len(files)} {what} ({names})")
    return "; ".join(parts)
