"""Gaussian process regression over place and features. Arrays only."""
