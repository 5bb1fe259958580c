"""The objective, its trainers, noise models, hold-outs and stability: shared by all families."""
