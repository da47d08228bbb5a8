"""Growing trees: losses, histograms, the scan, boosters and their committee.

Arrays only.
"""
