"""The linear solvers under both papers' equations."""
