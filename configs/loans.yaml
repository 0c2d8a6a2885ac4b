# Approve, decline or review each loan application, whichever costs least.
# `leastcost demo` generates the synthetic data that these examples read.
name: loans

data:
  path: data/loans.parquet  # file, folder, glob or URI; relative to this file
  label: defaulted
  id: loan_id               # copied to outputs, never a feature
  exclude: [branch_notes]   # not features; cost formulas may still use them
  time: applied_at          # hold out the newest rows, not random ones
  group: customer_id        # a customer stays on one side of every split

constants:
  loss_share: 0.75          # of the amount, lost when a loan defaults

# action -> true class -> a number, or a formula over columns and constants
costs:
  approve: {no: 0, yes: loss_share * amount}
  decline: {no: 0.04 * amount, yes: 0}  # the margin lost on a good customer
  review: {no: 12, yes: 12}             # a person looks, and gets it right
