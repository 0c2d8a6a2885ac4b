# BasicCost: a scikit-learn classifier fitted with class weights and asked for its own answer.
name: loans-weights

data:
  path: data/loans.parquet
  label: defaulted
  id: loan_id
  exclude: [branch_notes]
  time: applied_at
  group: customer_id

# Here the actions are the classes: a missed default costs ten times a false alarm.
costs:
  no: {no: 0, yes: 10}
  yes: {no: 1, yes: 0}

strategy: weights
weights: balanced           # or costs, inverse_counts, tuned, {no: 1, yes: 10}, {column: amount}
decide: predict             # minimum_cost would undo the weights and use probabilities
select: linear_svc          # drop weak features first, under the same weights

learner:
  class: sklearn.ensemble.RandomForestClassifier
  params: {n_estimators: 100, min_samples_leaf: 50}
