# The boosting study in mboost, in the order of cbc.simulation.boosting_study's rows.

source("common.R")
source("study.R")
source("families.R")

families <- list(
  log = log_family,
  exp = exponential_family(1 / 2),
  brier = logit_family(
    function(y, f) brier_loss(y, plogis(f)),
    function(y, f) 2 * (y - plogis(f)) * dlogis(f)
  ),
  cexp = exponential_family(1 / 11),
  beta = logit_family(
    function(y, f) beta_loss(y, plogis(f)),
    function(y, f) (y - plogis(f)) * dbeta(plogis(f), 1, 10) * dlogis(f)
  ),
  auc = AUC()
)
step_sizes <- c(log = 0.1, exp = 0.4, brier = 0.1, cexp = 0.1, beta = 1.1, auc = 0.1)
steps <- 1000

tabulated_beta_loss <- function(y, p) {
  (1 - y) * pbeta(p, 2, 10) + y * 11 * pbeta(p, 1, 11, lower.tail = FALSE)
}
cheapest_cutoff <- function(y, score, miss) {
  cutoffs <- sort(score)
  cutoffs[first_minimum(colSums(cost_of(y, outer(score, cutoffs, ">"), 1, miss)))]
}

report_study(function(train, test, fold) {
  x <- as.matrix(train[-1])
  design <- centred_design(x)
  test_design <- centred_design(as.matrix(test[-1]), colMeans(x))
  scores <- function(model, design) c(model$offset + design %*% coef(model, which = seq_len(ncol(design))))
  lapply(names(families), function(label) {
    model <- glmboost(
      design, factor(train$y), center = FALSE, family = families[[label]],
      control = boost_control(mstop = steps, nu = step_sizes[[label]])
    )
    if (label == "auc") {
      score <- scores(model, test_design)
      rule <- function(miss) score > cheapest_cutoff(train$y, scores(model, design), miss)
      return(decision_metrics(test$y, rule(1), rule(10)))
    }
    risks <- cvrisk(model, folds = 1 * outer(fold, 1:5, "!="), grid = 1:steps, papply = lapply)
    p <- plogis(scores(model[first_minimum(colMeans(risks))], test_design))
    c(
      decision_metrics(test$y, flags(p, 1 / 2), flags(p, 1 / 11)),
      sapply(c(tabulated_beta_loss, brier_loss, beta_loss), function(loss) mean(loss(test$y, p)))
    )
  })
})
