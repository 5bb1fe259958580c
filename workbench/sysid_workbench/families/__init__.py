"""The built-in families of models. They are plugins, and use only what an outsider can."""
