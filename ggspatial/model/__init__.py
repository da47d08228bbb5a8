"""What a fit leaves: the schema, the terms, the calibration and the model file."""
