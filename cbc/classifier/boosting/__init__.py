"""The boosting classifier, with the base learners that the paper does not have."""
