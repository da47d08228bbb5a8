"""How wrong a model is likely to be, and where it knows nothing."""
