# A model left running under `leastcost serve`: a limit on reviews, schedules and monitoring.
name: loans-operations

data:
  path: data/loans.parquet
  label: defaulted
  id: loan_id               # late labels are joined to decisions by this
  exclude: [branch_notes]
  time: applied_at
  group: customer_id

constants:
  loss_share: 0.75
  review_cost: 12

costs:
  approve: {no: 0, yes: loss_share * amount}
  decline: {no: 0.04 * amount, yes: 0}
  review: {no: review_cost, yes: review_cost}

capacity:
  review: 5%                # of each batch; or a number of rows, such as 500

strategy: plain             # calibrated probabilities, then the cheapest action
learner: boosting           # quicker to train and to score than the default blend
promote: better             # replace the current version only on a clear gain

checks:
  share_change: 2           # a class may be up to twice or half as common as before
  severity: {share_change: fail}
  expectations:             # your own, from Great Expectations
    - type: expect_column_values_to_be_between
      kwargs: {column: amount, min_value: 0}
      severity: fail

schedule: {cron: "0 2 * * sun", timezone: Europe/London}  # retrain on Sundays at 02:00

score:                      # decide each new file under `input`, once
  input: data/applications
  output: decisions
  schedule: {cron: "15 * * * *"}

monitor:
  schedule: {cron: "0 7 * * *", timezone: Europe/London}
  # labels: data/outcomes   # loan_id and defaulted, as they become known
  retrain: true             # a breach starts a retraining

# notify: slack-webhook/risk  # a Prefect block, told of breaches, refused promotions and failed runs
