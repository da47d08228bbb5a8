"""The scikit-learn classes, their settings, the defaults and the order of a fit."""
