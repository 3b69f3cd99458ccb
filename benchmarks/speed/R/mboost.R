# Component-wise boosting of log-loss. Settings: "linear" or "spline", steps, step size.

source("common.R")
source("families.R")

y <- factor(input[, 1])
x <- input[, -1]
colnames(x) <- paste0("x", seq_len(ncol(x)))
data <- data.frame(y, x)
control <- boost_control(mstop = as.integer(settings[2]), nu = as.double(settings[3]))
fits <- list(
  linear = function() glmboost(centred_design(x), y, center = FALSE, family = log_family, control = control),
  spline = function() gamboost(y ~ ., data, baselearner = "bbs", family = log_family, control = control)
)
report_best_time(fits[[settings[1]]], function(model) plogis(fitted(model)))
