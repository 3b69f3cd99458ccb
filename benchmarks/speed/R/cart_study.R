# The CART study in rpart, in the order of cbc.simulation.cart_study's rows.

source("common.R")
source("study.R")
library(rpart)

beta_risk <- function(positives, n) n * beta_loss(positives / n, positives / n)
beta_method <- list(
  init = function(y, offset, parms, wt) {
    list(y = c(y), parms = NULL, numresp = 1, numy = 1, summary = function(...) "")
  },
  eval = function(y, wt, parms) list(label = mean(y), deviance = beta_risk(sum(y), length(y))),
  split = function(y, wt, x, parms, continuous) {
    n <- length(y)
    left <- seq_len(n - 1)
    positives <- cumsum(y)[left]
    children <- beta_risk(positives, left) + beta_risk(sum(y) - positives, n - left)
    list(goodness = beta_risk(sum(y), n) - children, direction = rep(-1, n - 1))
  }
)

splitting <- list(
  log = list(method = "class", parms = list(split = "information")),
  brier = list(method = "class", parms = list(split = "gini")),
  brier_cost = list(method = "class", parms = list(split = "gini", loss = rbind(c(0, 1), c(10, 0)))),
  beta = list(method = beta_method, parms = list())
)
pruning <- list(
  error = function(y, p) cost_of(y, flags(p, 1 / 2), 1, 1),
  cost = function(y, p) cost_of(y, flags(p, 1 / 11), 10, 100),
  brier = brier_loss,
  beta = beta_loss
)
control <- rpart.control(cp = 0.01, minsplit = 20, minbucket = 7, maxsurrogate = 0, maxcompete = 0, xval = 0)

# A classification tree predicts its label, then the counts of both classes.
raw_share <- function(tree, predicted, cases) {
  if (tree$method != "class") return(c(predicted))
  predicted <- matrix(predicted, cases)
  predicted[, 3] / (predicted[, 2] + predicted[, 3])
}

report_study(function(train, test, fold) {
  lapply(splitting, function(rule) {
    tree <- rpart(y ~ ., train, method = rule$method, parms = rule$parms, control = control, x = TRUE)
    cp <- tree$cptable[, "CP"]
    chosen <- rep(1, length(pruning))
    if (length(cp) > 1) {
      held_out <- xpred.rpart(tree, xval = fold, return.all = TRUE)
      p <- matrix(raw_share(tree, held_out, nrow(train) * length(cp)), nrow(train))
      chosen <- sapply(pruning, function(loss) first_minimum(colMeans(loss(train$y, p))))
    }
    scored <- lapply(unique(chosen), function(step) {
      p <- raw_share(tree, predict(prune(tree, cp[step]), test, type = "matrix"), nrow(test))
      decision_metrics(test$y, flags(p, 1 / 2), flags(p, 1 / 11))
    })
    scored[match(chosen, unique(chosen))]
  })
})
