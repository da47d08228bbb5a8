"""An index of constant quality over time. Arrays only."""
