"""CART on plain arrays: split by any proper loss, prune by any loss."""
