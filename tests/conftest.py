import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    """The folder that holds the public data sets."""
    if not os.environ.get("TORCHSAL_DATA"):
        pytest.skip("TORCHSAL_DATA is not set")
    return Path(os.environ["TORCHSAL_DATA"])
