"""What every layer and every model promises, checked the same way for each."""

import copy
import io
import os
import pickle
import subprocess
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from unittest import mock

import onnxruntime
import pytest
import safetensors.torch
import torch
from torch.export import Dim
from torch.nn.functional import cosine_similarity
from torch.testing import assert_close
from torch.utils._pytree import tree_map

import torchsal
from tests.devices import like_deterministic_cuda, like_mps, like_onnx, like_tf32
from torchsal import nn
from torchsal.exporting.torchscript import read_script, to_script

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


@dataclass
class Case:
    build: Callable  # takes hard= if the module has a discrete step
    inputs: Callable = lambda images: (images,)  # the arguments, made from photos (B,3,H,W)
    discrete: bool = True
    spatial: tuple = ()  # each argument's dimensions that follow the photos' height and width


def points(images):
    return torch.nn.functional.adaptive_avg_pool2d(images, 7).flatten(2).mT.contiguous()


def affinity(images):
    return (-30 * (points(images).unsqueeze(1) - points(images).unsqueeze(2)).square().sum(-1)).exp()


def first_seven(images):
    return (torch.arange(49) < 7).repeat(len(images), 1)


def samples(images):
    return points(images), 1 - 2 * first_seven(images).float(), points(images)[..., 0] + 0.1


def hyperedges(images):
    return affinity(images)[..., :12].softmax(-1), affinity(images), points(images)[..., 0]


def quadrants(images):
    rows, columns = (torch.arange(side) * 2 // side for side in images.shape[-2:])
    return images, (2 * rows.unsqueeze(1) + columns).repeat(len(images), 1, 1)


def seeded(build):
    def with_the_same_weights(**options):
        torch.manual_seed(0)
        return build(**options)

    return with_the_same_weights


LAYERS = {
    "SLIC": Case(partial(nn.SLIC, grid=(5, 6)), spatial=((2, 3),)),
    "SuperpixelPool": Case(partial(nn.SuperpixelPool, count=4), quadrants, False, ((2, 3), (1, 2))),
    "LSSVM": Case(nn.LSSVM, samples, False),
    "LSSVM-rbf": Case(partial(nn.LSSVM, kernel="rbf", gamma=0.3), samples, False),
    "LSSVM-classes": Case(nn.LSSVM, lambda x: (points(x), points(x.flip(-1))[..., :2], samples(x)[2]), False),
    "MeanShift": Case(partial(nn.MeanShift, steps=3, queries=16), lambda images: (points(images),)),
    "HypergraphIncidence": Case(partial(nn.HypergraphIncidence, steps=3), lambda images: (points(images),)),
    "HyperedgeSaliency": Case(nn.HyperedgeSaliency, hyperedges, False),
    "HarmonicSolve": Case(nn.HarmonicSolve, lambda x: (affinity(x), points(x), first_seven(x)), False),
    "HarmonicSolve-soft": Case(nn.HarmonicSolve, lambda x: (affinity(x), points(x), samples(x)[2]), False),
    "HarmonicProfits": Case(nn.HarmonicProfits, lambda x: (affinity(x), points(x)[..., 0].clone()), False),
    "FacilityLocation": Case(partial(nn.FacilityLocation, max_open=6), lambda images: (affinity(images),)),
}
GRAPH_LAYERS = [name for name in LAYERS if name not in ("SLIC", "SuperpixelPool", "HyperedgeSaliency")]

LAYERS |= {
    "LSSVM2d": Case(partial(nn.LSSVM2d, grid=6), discrete=False, spatial=((2, 3),)),
    "HypergraphSaliency2d": Case(partial(nn.HypergraphSaliency2d, grid=6), spatial=((2, 3),)),
    "FacilityLocation2d": Case(partial(nn.FacilityLocation2d, 0.3, 3, grid=6), spatial=((2, 3),)),
    "SaliencyContext": Case(
        seeded(partial(nn.SaliencyContext, 3, grid=6)),
        lambda images: (images, (images[:, :1, ::8, ::8] * 8 - 4).contiguous()),
        spatial=((2, 3), (2, 3)),
    ),
    "SaliencyContext-classes": Case(
        seeded(partial(nn.SaliencyContext, 3, 3, grid=6)),
        lambda images: (images, (images[:, :, ::8, ::8] * 8 - 4).contiguous()),
        spatial=((2, 3), (2, 3)),
    ),
    "HarmonicRefiner": Case(
        partial(nn.HarmonicRefiner, size=48, grid=6),
        lambda images: ((images[:, :2, ::8, ::8] * 8 - 4).contiguous(), images),
        spatial=((2, 3), (2, 3)),
    ),
}


def on_tiny_backbone(name, backbone, **options):
    def build(**more):
        torch.manual_seed(0)
        tiny = {"backbone": backbone, "size": 64, "pretrained": False}
        return torchsal.create_model(name, weights="untrained", **tiny, **options, **more)

    return Case(build, spatial=((2, 3),))


def detector(name, **options):
    return Case(partial(torchsal.create_model, name, **options), spatial=((2, 3),))


MODELS = {
    "svm": detector("svm"),
    "svm-global": detector("svm-global"),
    "hypergraph": detector("hypergraph"),
    "chm": detector("chm"),
    "submodular": detector("submodular"),
    "compact": detector("compact"),
    "fused": detector("fused"),
    "fused-fast": detector("fused-fast"),
    "deep": on_tiny_backbone("deep", "test_vit", stages=[0], depth=1),
    "deep-fast": on_tiny_backbone("deep-fast", "test_resnet", stages=[1, 3], depth=1),
    "deep-labelfree": on_tiny_backbone("deep-labelfree", "test_vit", stage=0),
}
VARIANTS = {
    "deep-labelfree-head": on_tiny_backbone("deep-labelfree", "test_vit", head=[0]),
    "chm-paper": detector("chm", preset="paper", window_scales=[16]),
    "submodular-paper": detector("submodular", preset="paper", size=60, grid=10, candidates=95, cost=1.0),
}
DETECTORS = MODELS | VARIANTS
CASES = LAYERS | DETECTORS

# Tracing is slow, so the usual run traces a few cases that between them hold every layer.
EXHAUSTIVE = bool(os.environ.get("TORCHSAL_EXHAUSTIVE"))
COVERING = "SLIC SuperpixelPool LSSVM MeanShift HypergraphSaliency2d HarmonicRefiner chm submodular deep"
TRACED = CASES if EXHAUSTIVE else {name: CASES[name] for name in COVERING.split()}


def over(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


def floats(output):
    """The floating-point tensors of an output."""
    return [part for part in (output if isinstance(output, tuple) else [output]) if part.is_floating_point()]


def assert_alike(output, expected, tolerance=1e-4):
    for result, reference in zip(floats(output), floats(expected), strict=True):
        assert result.shape == reference.shape
        scale = max(1, reference.detach().abs().mean())
        assert (result.cpu().double() - reference.cpu().double()).abs().mean() <= tolerance * scale


def converted(inputs, *target):
    return [part.to(*target) if part.is_floating_point() else part for part in inputs]


def gradients(module, case, images):
    images = images.clone().requires_grad_()
    loss = sum((part * torch.rand_like(part)).sum() for part in floats(module(*case.inputs(images))))
    trained = {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}
    found = torch.autograd.grad(loss, [images, *trained.values()])
    return dict(zip(["input", *trained], found, strict=True))


def test_every_model_and_layer_is_covered():
    assert sorted(MODELS) == torchsal.list_models()
    traced = {type(part).__name__ for case in TRACED.values() for part in case.build().modules()}
    assert set(nn.__all__) - traced == {"SparseHarmonicSolve", "paper_parameters"}


def test_importing_loads_no_heavy_library():
    heavy = {"pytorch_lightning", "timm", "matplotlib", "torchmetrics", "torchvision"}
    program = (
        f"import sys, torchsal; torchsal.create_model('chm'); sys.exit(bool({heavy} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@over(CASES)
def test_a_photo_gives_everything_a_gradient(case, photos):
    for name, gradient in gradients(case.build(), case, photos[:2]).items():
        assert gradient.isfinite().all() and gradient.abs().max() > 1e-6, name


@over(CASES)
def test_degenerate_images_give_finite_gradients(case):
    images = (
        torch.tensor([[0.0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 1], [1, 0, 0]])
        .view(4, 3, 1, 1)
        .repeat(1, 1, 24, 32)
    )
    images[3, :, :, :16] = 0
    for name, gradient in gradients(case.build(), case, images).items():
        assert gradient.isfinite().all(), name


@over(CASES)
@torch.no_grad()
def test_batch_mates_mode_and_copying_change_nothing(case, photos):
    module = case.build().eval()
    together = module(*case.inputs(photos))
    twin = pickle.loads(pickle.dumps(copy.deepcopy(module))).train()
    state = torch.get_rng_state(), torch.get_num_threads(), torch.get_default_dtype()
    assert_alike(twin(*case.inputs(photos[1:2])), tuple(part[1:2] for part in floats(together)))
    assert torch.equal(state[0], torch.get_rng_state())
    assert state[1:] == (torch.get_num_threads(), torch.get_default_dtype())


@over(CASES)
@pytest.mark.parametrize("device", DEVICES)
@torch.no_grad()
def test_dtype_and_device_follow_the_input(case, device, photos):
    module, inputs = case.build(), case.inputs(photos[:1])
    expected = module(*inputs)
    module, inputs = module.to(device), [part.to(device) for part in inputs]
    for dtype in [torch.float64, torch.float16, torch.bfloat16]:
        output = module(*converted(inputs, dtype))
        assert all(part.dtype == dtype and part.device.type == device for part in floats(output))
        assert_alike(output, module(*converted(converted(inputs, dtype), torch.float32)), 0.01)
    with torch.autocast(device):
        assert_alike(module(*inputs), expected, 0.02)
    assert all(part.dtype == torch.float32 for part in floats(module.double()(*inputs)))
    assert all(part.isfinite().all() for part in floats(module.half()(*converted(inputs, torch.float16))))


@over(CASES)
def test_outputs_and_gradients_hold_on_stand_ins_for_gpus(case, photos):
    module, inputs = case.build(), case.inputs(photos[1:2])
    inputs = [part.clone().requires_grad_(part.is_floating_point()) for part in inputs]

    def run():
        output = floats(module(*inputs))
        return tuple(output), torch.autograd.grad(sum(part.square().sum() for part in output), inputs[0])[0]

    expected, expected_gradient = run()
    with like_mps():
        found = [run()]
    with like_tf32(), like_deterministic_cuda():
        found.append(run())
    for output, gradient in found:
        assert_alike(output, expected, 2e-3)
        assert cosine_similarity(gradient.flatten(), expected_gradient.flatten(), 0) > 0.98  # ReLUs may flip


@over(LAYERS)
@pytest.mark.filterwarnings("error:.*batching rule")
def test_vmap_gives_each_sample_its_own_gradient(case, photos):
    module, inputs = case.build(), case.inputs(photos[:2])
    parameters = {name: parameter.detach() for name, parameter in module.named_parameters()}

    def loss(parameters, first, *rest):
        output = torch.func.functional_call(module, parameters, tuple(part[None] for part in (first, *rest)))
        return sum(part.square().mean() for part in floats(output))

    gradient = torch.func.grad(loss, (0, 1))
    together = torch.func.vmap(partial(gradient, parameters))(*inputs)
    alone = gradient(parameters, *(part[1] for part in inputs))
    assert_close(tree_map(lambda part: part[1], together), alone, rtol=1e-3, atol=1e-5)


@over({name: case for name, case in CASES.items() if case.discrete})
@torch.no_grad()
def test_soft_tends_to_hard(case, photos):
    module, inputs = case.build(), converted(case.inputs(photos[:1]), torch.float64)
    for part in module.modules():
        if hasattr(part, "temperature"):
            part.temperature = 1e-9
    assert_alike(module(*inputs), case.build(hard=True)(*inputs), 2e-3)


@over(CASES)
@torch.no_grad()
def test_one_built_on_meta_is_filled_by_its_state(case, photos):
    module, inputs = case.build(), case.inputs(photos[:1])
    with torch.device("meta"):
        empty = case.build()
    assert all(part.is_meta for part in [*empty.parameters(), *empty.buffers()]) and repr(empty)
    for part in [*empty.to_empty(device="cpu").parameters(), *empty.buffers()]:
        part.fill_(torch.nan if part.is_floating_point() else 99)
    empty.load_state_dict(safetensors.torch.load(safetensors.torch.save(module.state_dict())))
    assert_alike(empty(*inputs), module(*inputs), 0)


@over(CASES)
def test_an_empty_batch_gives_an_empty_result(case, photos):
    module, inputs = case.build(), case.inputs(photos[:1])
    output = floats(module(inputs[0][:0].requires_grad_(), *(part[:0] for part in inputs[1:])))
    assert [part.shape for part in output] == [part[:0].shape for part in floats(module(*inputs))]
    sum(part.sum() for part in output).backward()
    assert not any(part.grad.any() for part in module.parameters() if part.requires_grad)


@over({name: case for name, case in CASES.items() if case.discrete})
def test_exact_steps_leave_no_parameter_without_a_gradient(case, photos):
    """DistributedDataParallel fails on one that has none."""
    found = gradients(case.build(hard=True), case, photos[:1])
    assert all(gradient.isfinite().all() for gradient in found.values())


@over(TRACED)
def test_compiles_as_one_graph(case, photos):
    module, inputs = case.build(), case.inputs(photos[:1])
    torch.compiler.reset()
    assert_alike(torch.compile(module, fullgraph=True, backend="eager")(*inputs), module(*inputs))


@over(CASES)
def test_scripts_and_reloads(case, photos):
    module = case.build()
    content = to_script(module)
    scripted, archive = read_script(content), zipfile.ZipFile(io.BytesIO(content))
    # PyTorch 2.15, the last with torch.jit.load, refuses a script that names this operator in any branch.
    assert not any(b"_upsample_inter_area2d" in archive.read(name) for name in archive.namelist())
    portrait = photos[:2].mT.contiguous()
    assert_alike(scripted(*case.inputs(portrait)), module(*case.inputs(portrait)))
    assert gradients(scripted, case, portrait[:1])["input"].abs().max() > 0


@over(TRACED)
def test_exports_and_reloads(case, photos):
    module, inputs, file = case.build(), case.inputs(photos[:2]), io.BytesIO()
    spatial = case.spatial or [()] * len(inputs)
    shapes = [dict.fromkeys((0, *dims), Dim.DYNAMIC) for dims in spatial]
    torch.export.save(torch.export.export(module, inputs, dynamic_shapes=shapes), file)
    portrait = case.inputs(photos[:, :, :101, :133].mT.contiguous())
    assert_alike(torch.export.load(io.BytesIO(file.getvalue())).module()(*portrait), module(*portrait))


@over(CASES)
@torch.no_grad()
def test_what_onnx_records_has_a_translation_and_the_same_result(case, photos):
    module, inputs = case.build(), case.inputs(photos[:1])
    with like_onnx():
        output = module(*inputs)
    assert_alike(output, module(*inputs), 1e-3)


@over(CASES)
@pytest.mark.skipif(not EXHAUSTIVE, reason="TORCHSAL_EXHAUSTIVE is not set")
def test_runs_in_onnxruntime(case, photos):
    module, inputs = case.build().eval(), case.inputs(photos[:2])
    shapes = [dict.fromkeys((0, *dims), Dim.DYNAMIC) for dims in case.spatial or [()] * len(inputs)]
    graph = torch.onnx.export(module, inputs, dynamic_shapes=shapes, verbose=False).model_proto
    assert {node.domain for node in graph.graph.node} == {""}
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    portrait = case.inputs(photos[:, :, :101, :133].mT.contiguous())
    given = {place.name: part.numpy() for place, part in zip(session.get_inputs(), portrait, strict=True)}
    assert_alike(tuple(map(torch.from_numpy, session.run(None, given))), module(*portrait), 1e-3)


@over(CASES)
def test_a_wrong_rank_or_dtype_is_named(case, photos):
    first, *rest = case.inputs(photos[:1])
    with pytest.raises(ValueError, match=r"expected .* shape .*, got shape \[5\]"):
        case.build()(first.flatten()[:5], *rest)
    with pytest.raises(TypeError, match=r"expected .* floating-point dtype, got torch.uint8"):
        case.build()(first.byte(), *rest)


@over(LAYERS)
def test_overflow_passes_through_layers(case, photos):
    first, *rest = case.inputs(photos[:1])
    output = case.build()(torch.full_like(first, torch.nan), *rest)
    assert any(part.isnan().any() for part in floats(output))


@over({name: LAYERS[name] for name in GRAPH_LAYERS})
def test_nodes_that_are_not_valid_have_no_effect(case, photos):
    module, inputs = case.build(), converted(case.inputs(photos[:1]), torch.float64)
    square = inputs[0].size(-1) == 49 and not isinstance(module, nn.FacilityLocation)
    unpadded = [
        inputs[0][:, :40, :40] if square else inputs[0][:, :40],
        *(part[:, :40] for part in inputs[1:]),
    ]
    result = floats(module(*inputs, valid=(torch.arange(49) < 40).unsqueeze(0)))[0]
    expected = floats(module(*unpadded))[0]
    if isinstance(module, nn.HypergraphIncidence):  # the count of unused hyperedges differs
        result, expected = result @ result.mT, expected @ expected.mT
    assert_close(result[tuple(map(slice, expected.shape))], expected)


@over(DETECTORS)
@torch.no_grad()
def test_a_flat_image_gets_an_empty_map(case):
    flat = torch.tensor([[0.0, 0, 0], [0.3, 0.6, 0.2]]).view(2, 3, 1, 1) + 1e-6 * torch.rand(2, 3, 37, 53)
    assert not case.build()(flat).any()


@over(MODELS)
@pytest.mark.parametrize("size", [(1, 1), (8, 2000)])
@torch.no_grad()
def test_any_size_comes_back(case, size):
    model, images = case.build(), torch.rand(1, 3, *size) * 1.1 - 0.05  # resampling overshoots
    found = model.explain(images)
    assert found["map"].shape == (1, 1, *size) and 0 <= found["map"].min() <= found["map"].max() <= 1
    assert found["score"].isfinite().all()


@over(MODELS | {"unrefined": on_tiny_backbone("deep", "test_vit", stages=[0], depth=1, refine=False)})
@torch.no_grad()
def test_a_long_batch_or_one_of_many_sizes_gives_the_maps_of_single_images(case, photos):
    model, images = case.build(), [photos[0], photos[1, :, :50].mT, photos[2, :, ::9, ::7]]
    singly = [model(image[None])[0] for image in images]
    assert_alike(tuple(model.maps_of(images)), tuple(singly))
    assert_alike(model(photos[[1, 2, 1, 2, 0]])[4], singly[0])


@over(CASES)
def test_nothing_is_made_on_the_cpu_or_read_back_but_checked_values(case, photos):
    """Tensors on the meta device hold no values and mix with no others, so they stand in for a GPU."""
    module, inputs = case.build().to("meta"), [part.to("meta") for part in case.inputs(photos[:2])]
    with mock.patch("torch.compiler.is_compiling", return_value=True):  # which skips the checks of values
        output = floats(module(inputs[0].requires_grad_(), *inputs[1:]))
    assert torch.autograd.grad(sum(part.sum() for part in output), inputs[0])[0].is_meta


@over(MODELS)
def test_bad_images_are_named(case, photos):
    model = case.build()
    for images, message in [
        (photos * 255, r"\[0,1\], got values from .* to 255"),
        (photos.index_fill(3, torch.tensor([7]), torch.nan), "got values from nan"),
        (photos[:, :1], r"\(B,3,H,W\).* got shape \[3, 1, 120, 160\]"),
        (photos[:, :, :0], "at least one pixel"),
    ]:
        with pytest.raises(ValueError, match=message):
            model(images)
