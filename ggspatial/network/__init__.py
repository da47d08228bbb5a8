"""A linear model of a network's smoothed features. Arrays only."""
