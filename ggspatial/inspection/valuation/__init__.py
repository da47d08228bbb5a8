"""What assessors need: suspect sales, the roll, and comparables."""
