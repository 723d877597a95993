"""The weight format, its upgrade, and the files that ship."""
