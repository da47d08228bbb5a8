"""Losses, histograms, the split scan, tree growth and the forest. Arrays only."""
