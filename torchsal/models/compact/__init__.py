"""The default detector, which is small enough to ship whole."""
