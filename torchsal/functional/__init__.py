"""The mathematics: pure functions on batched tensors."""
