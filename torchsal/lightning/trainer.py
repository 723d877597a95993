"""The Trainer that ``fit`` and ``evaluate`` share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException

# Lightning's advice on things that are so by design here.
IGNORED_WARNINGS = (
    "does not have many workers",
    "in eval mode at the start of training",
    "smaller than the logging interval",
    "exists and is not empty",
    "Total length of `list` across ranks is zero",
    "it is recommended to use `Trainer.devices=1",
    "The dirpath has changed",
    "Grad strides do not match bucket view",  # DDP's, for the axis of length 1 in a depthwise kernel
)


class _QuietDDP(DDPStrategy):
    """DDP warns from C++, past any filter, if it looks for unused parameters in vain. So it is lent one."""

    def configure_ddp(self) -> None:
        module = self.lightning_module
        assert module is not None
        module.never_used = torch.nn.Parameter(torch.zeros(1, device=self.root_device))
        super().configure_ddp()
        del module.never_used


@contextmanager
def running_trainer(**options: Any) -> Iterator[Trainer]:
    """A Trainer, on one CPU process unless told otherwise, whose misconfiguration is a ValueError."""
    options = {"accelerator": "cpu", "devices": 1, "enable_model_summary": False, **options}
    devices = options["devices"]
    several = len(devices) > 1 if isinstance(devices, (list, tuple)) else str(devices) != "1"
    if several and options.get("strategy", "auto") in ("auto", "ddp"):
        # A parameter may go unused, such as the weight of a face prior when there are no faces.
        options["strategy"] = _QuietDDP(find_unused_parameters=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*({'|'.join(IGNORED_WARNINGS)})")
        try:
            yield Trainer(**options)
        except MisconfigurationException as error:
            raise ValueError(str(error)) from None
        except SystemExit as stop:  # Lightning exits with status 0 on SIGTERM, and with 1 on Ctrl-C
            if isinstance(stop, SIGTERMException) or isinstance(stop.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
