"""The one recurrence that runs every model, and the circuits that describe models to it."""
