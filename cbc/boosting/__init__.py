"""Component-wise boosting on plain arrays: fit by any differentiable loss, stop by any loss."""
