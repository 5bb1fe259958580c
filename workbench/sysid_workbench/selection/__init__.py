"""How a model's form is chosen: by a description of the record, and by rivals on held-back rows."""
