"""A mark for the tests that Windows cannot run."""

import sys

import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, /dev/fd or symbolic links")
