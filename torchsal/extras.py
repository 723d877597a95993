"""Optional dependencies."""


def missing_extra(need: str, package: str, extra: str) -> str:
    """The message for a package that is not installed. torchsal itself is installed from its source."""
    return f'{need} needs {package}: run pip install ".[{extra}]" in torchsal\'s source folder'
