"""What training data must pass: rules, the user's expectations, leakage and copies."""
