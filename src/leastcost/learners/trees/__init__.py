"""The learners that are made of trees: boosting, a forest and a single tree."""
