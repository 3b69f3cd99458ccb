# One unpruned tree. Settings: splitting rule, depth, number of leading columns that are factors.

source("common.R")
library(rpart)

data <- data.frame(y = factor(input[, 1]), input[, -1])
for (column in 1 + seq_len(as.integer(settings[3]))) data[[column]] <- factor(data[[column]])
control <- rpart.control(
  cp = -1, minsplit = 20, minbucket = 7, maxdepth = as.integer(settings[2]),
  maxsurrogate = 0, maxcompete = 0, xval = 0
)
report_best_time(
  function() rpart(y ~ ., data, method = "class", parms = list(split = settings[1]), control = control),
  function(tree) predict(tree)[, 2]
)
