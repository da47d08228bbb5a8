"""Finished trees: their arrays, routing and Shapley values. Arrays only."""
