# Usage: Rscript SCRIPT DIRECTORY COLUMNS [SETTING ...]
# DIRECTORY/input holds a matrix of doubles. DIRECTORY/output gets the seconds, then the results.

arguments <- commandArgs(trailingOnly = TRUE)
settings <- arguments[-(1:2)]
input_path <- file.path(arguments[1], "input")
input <- matrix(readBin(input_path, "double", file.size(input_path) / 8), ncol = as.integer(arguments[2]))

report <- function(seconds, values) {
  writeBin(as.double(c(seconds, values)), file.path(arguments[1], "output"))
}

# A quick call is repeated, and its best time counts.
report_best_time <- function(call, results) {
  times <- c()
  while (sum(times) < 0.15 || (length(times) < 2 && sum(times) < 1)) {
    start <- Sys.time()
    model <- call()
    times <- c(times, difftime(Sys.time(), start, units = "secs"))
  }
  report(min(times), results(model))
}
