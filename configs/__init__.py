"""The configs of ``torchsal fit`` and ``torchsal evaluate``, installed as ``torchsal.configs``."""
