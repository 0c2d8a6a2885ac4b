# MetaCost: relabel each training row with its cheapest action, then fit one model on the new labels.
# The costs end up inside the model, so it gives no probabilities and cannot be repriced.
# `leastcost relabel` writes the relabelled rows alone, for any other trainer.
name: loans-metacost

data:
  path: data/loans.parquet
  label: defaulted
  id: loan_id
  exclude: [branch_notes]
  time: applied_at
  group: customer_id

costs:
  approve: {no: 0, yes: 0.75 * amount}
  decline: {no: 0.04 * amount, yes: 0}

strategy: metacost
learner: logistic

metacost:
  n_estimators: 50          # resamples
  n_samples: null           # rows in each; null is as many as there are
  p: true                   # average the models' probabilities; false counts their votes
  q: true                   # all models judge a row; false asks only those that never saw it
