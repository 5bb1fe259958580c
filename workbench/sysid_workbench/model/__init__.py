"""The fitted model and the committee: their dynamics, scaling, fitting and saving."""
