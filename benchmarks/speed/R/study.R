# What both studies share. The input's columns are replication, fold (0 for test cases), y and x.

first_minimum <- function(curve) which(curve <= min(curve) * (1 + 1e-12))[1]
flags <- function(p, cutoff) p > cutoff + 1e-12
brier_loss <- function(y, p) (y - p)^2
beta_loss <- function(y, p) {
  (1 - y) * pbeta(p, 2, 10) / 11 + y * pbeta(p, 1, 11, lower.tail = FALSE) * 10 / 11
}
cost_of <- function(y, flagged, alarm, miss) alarm * (1 - y) * flagged + miss * y * !flagged

decision_metrics <- function(y, at_half, at_costs) {
  alarms <- mean(at_costs & y == 0)
  misses <- mean(!at_costs & y == 1)
  c(mean(at_half != y), c(10, 9, 11) * alarms + c(100, 110, 90) * misses)
}

report_study <- function(replicate) {
  draws <- lapply(split(seq_len(nrow(input)), input[, 1]), function(rows) {
    fold <- input[rows, 2]
    cases <- data.frame(y = input[rows, 3], input[rows, -(1:3)])
    list(train = cases[fold > 0, ], test = cases[fold == 0, ], fold = fold[fold > 0])
  })
  seconds <- system.time(values <- lapply(draws, do.call, what = replicate))[["elapsed"]]
  report(seconds, unlist(values))
}
