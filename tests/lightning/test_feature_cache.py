import pytest
import torch
from pytorch_lightning import Callback
from torch.testing import assert_close

import torchsal
from tests import toys
from torchsal.data.augment import Augment
from torchsal.lightning import SaliencyDataModule, SaliencyModule, feature_cache, fit
from torchsal.lightning.feature_cache import FeatureCache, cached
from torchsal.models.parts.backbone import Backbone


class Interrupt(Callback):
    def on_train_epoch_start(self, trainer, module):
        if trainer.current_epoch == 1:
            raise InterruptedError


def tiny(**options):
    torch.manual_seed(0)
    options = {"backbone": "test_resnet", "stages": [1, 3], "size": 32, "width": 8, "refine": False} | options
    return torchsal.create_model("deep", weights="untrained", pretrained=False, **options)


def train(model, folder, out, callbacks=(), flip=0.0, crop=0.0, **options):
    photos = str(toys.make_data(folder / "data", count=4))
    data = SaliencyDataModule(photos, size=(32, 32), batch_size=2, augment=Augment(flip, crop))
    callbacks = [FeatureCache(str(folder / "cache")), *callbacks]
    options |= {"max_epochs": 3, "enable_progress_bar": False}
    return fit(SaliencyModule(model), data, folder / out, callbacks=callbacks, **options)


def test_features_match_and_are_never_stale(tmp_path):
    backbone, images = Backbone("test_vit", 32, [0, 1], pretrained=False), torch.rand(3, 3, 32, 32)
    for _ in range(2):
        for batch in (images, images.flip(0), images.flip(3)):
            assert_close(cached(backbone, tmp_path)(batch), backbone(batch), atol=1e-4, rtol=1e-3)
        backbone.network.transformer.norm.weight.mul_(2)
    assert len(list(tmp_path.glob("*/*.pt"))) == 12
    with torch.autocast("cpu"):
        cached(backbone, tmp_path)(images)
    assert_close(cached(backbone, tmp_path)(images), backbone(images), atol=1e-4, rtol=1e-3)


def test_each_photo_is_seen_once_and_a_run_resumes(tmp_path):
    model, calls = tiny(), []
    model.backbone.network.register_forward_hook(lambda *_: calls.append(1))
    whole = train(model, tmp_path, "whole")
    assert len(calls) == 4 and type(model.backbone) is Backbone

    with pytest.raises(InterruptedError):
        train(broken := tiny(), tmp_path, "broken", [Interrupt()])
    assert type(broken.backbone) is Backbone
    resumed = train(tiny(), tmp_path, "broken", resume=True)
    assert_close(torchsal.load_model(resumed).state_dict(), torchsal.load_model(whole).state_dict())


def test_a_small_sets_features_are_held_unasked_and_change_nothing(tmp_path, monkeypatch):
    data = SaliencyDataModule(toys.make_data(tmp_path / "data", 2), size=(32, 32), augment=Augment(flip=0))
    results, seen = [], []
    for memory in (feature_cache.MEMORY, 0):
        monkeypatch.setattr(feature_cache, "MEMORY", memory)
        model = tiny()
        model.backbone.network.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0])))
        fit(SaliencyModule(model), data, tmp_path / str(memory), max_epochs=2, enable_progress_bar=False)
        results.append(model.eval()(torch.linspace(0, 1, 3 * 32 * 32).view(1, 3, 32, 32)))
    assert seen == [1, 1, 1, 2, 2, 1]  # each photo once, or once an epoch; then the probe
    assert_close(*results, atol=1e-4, rtol=0)


def test_what_cannot_be_cached_is_refused(tmp_path):
    with pytest.raises(ValueError, match="frozen backbone"):
        train(tiny(freeze=False), tmp_path, "run")
    with pytest.raises(ValueError, match="no augmentation but flips"):
        train(tiny(), tmp_path, "run", crop=0.2)
    with pytest.raises(ValueError, match="with a Backbone"):
        train(toys.Toy(), tmp_path, "run")
