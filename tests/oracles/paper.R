# Writes paper.json: fit tables from poLCA and mclust, and outcome models from survival and stats.
library(poLCA); library(mclust); library(survival)
set.seed(1)
class <- sample(3, 400, TRUE, c(0.5, 0.3, 0.2))
chances <- rbind(c(0.8, 0.1, 0.1), c(0.1, 0.8, 0.1), c(0.1, 0.1, 0.8))
answers <- as.data.frame(sapply(1:5, function(item) sapply(class, function(k) sample(3, 1, prob = chances[k, ]))))
answers[matrix(runif(2000) < 0.05, 400)] <- NA
latent <- lapply(1:3, function(k) {
  fit <- poLCA(cbind(V1, V2, V3, V4, V5) ~ 1, answers, k, nrep = 10, na.rm = FALSE, verbose = FALSE, calc.se = FALSE)
  order <- order(-tabulate(fit$predclass, k))
  list(k = k, log_likelihood = fit$llik, parameters = fit$npar, aic = fit$aic, bic = fit$bic,
       smallest = min(tabulate(fit$predclass, k)) / 400, shares = fit$P[order],
       doubt = -sum(fit$posterior * log(fit$posterior)),
       probabilities = unname(lapply(fit$probs, function(p) unname(p[order, , drop = FALSE]))))
})
gaussian <- lapply(list(c(1, "VVV"), c(2, "VVV"), c(2, "EEE")), function(model) {
  fit <- Mclust(faithful, as.integer(model[1]), model[2], control = emControl(tol = 1e-12), verbose = FALSE)
  list(k = fit$G, family = model[2], log_likelihood = fit$loglik, parameters = fit$df, bic = -fit$bic)
})

cohort <- data.frame(class = class - 1, age = round(rnorm(400, 50 + 3 * class, 8)), site = sample(c("a", "b", "c"), 400, TRUE))
cohort$number <- round(rnorm(400, class + cohort$age / 20), 2)
cohort$yes <- rbinom(400, 1, plogis(class / 2 - 1))
cohort$time <- ceiling(rexp(400, exp(class / 2 + cohort$age / 40) / 200))  # With many ties.
cohort$event <- rbinom(400, 1, 0.7)
wald <- function(fit, at) unname(exp(cbind(coef(fit), confint.default(fit))[at, ]))
curves <- summary(survfit(Surv(time, event) ~ class, cohort), times = c(5, 10, 20))
jsonlite::write_json(list(
  source = paste("poLCA", packageVersion("poLCA"), "mclust", packageVersion("mclust"), "survival", packageVersion("survival")),
  answers = unname(as.matrix(answers)), latent = latent,
  faithful = unname(as.matrix(faithful)), gaussian = gaussian,
  cohort = as.list(cohort),
  cox = wald(coxph(Surv(time, event) ~ factor(class), cohort), 1:2),
  cox_adjusted = wald(coxph(Surv(time, event) ~ factor(class) + age + site, cohort), 1:2),
  logistic = wald(glm(yes ~ factor(class) + age + site, binomial, cohort), 2:3),
  linear = unname(coef(lm(number ~ factor(class) + age + site, cohort))[2:3]),
  survival = curves$surv, at_risk = curves$n.risk
), "paper.json", auto_unbox = TRUE, digits = 9, na = "null")
