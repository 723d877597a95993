"""Finding, reading and writing single files, and telling whose they are."""
