"""How a model's form is chosen: one description of a record, its priors, and one score."""
