"""The order of a fit: held-out sets, the trend, learners, the blend and calibrating."""
