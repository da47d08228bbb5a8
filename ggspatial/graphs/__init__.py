"""Coarsening, spanning trees and arborescences. Arrays only."""
