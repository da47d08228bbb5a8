"""The scikit-learn classes, the table schema and the model file."""
