"""Wall time of cbc's public API against other libraries (peers), with equivalence checks."""
