suppressPackageStartupMessages(library(mboost))

# mboost passes y as -1/1. Here the losses take 0/1, and f is the full logit.
logit_family <- function(loss, negative_gradient) {
  Family(
    loss = function(y, f) loss((y + 1) / 2, f),
    ngradient = function(y, f, w = 1) negative_gradient((y + 1) / 2, f),
    offset = function(y, w) qlogis(weighted.mean(y > 0, w)),
    check_y = function(y) c(-1, 1)[as.integer(y)]
  )
}
exponential_family <- function(c) {
  loss <- function(y, f) exp(-(y - c) * (f - qlogis(c)))
  logit_family(loss, function(y, f) (y - c) * loss(y, f))
}
log_family <- logit_family(function(y, f) log1p(exp(f)) - y * f, function(y, f) y - plogis(f))

centred_design <- function(x, centres = colMeans(x)) cbind(intercept = 1, sweep(x, 2, centres))
