"""Accuracy and speed benchmarks of cbc against other libraries."""
