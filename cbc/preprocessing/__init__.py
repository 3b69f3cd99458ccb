"""Validation, encoding, scaling and binning of feature matrices."""
