"""What all estimators share: input, labels, weights, parameters and devices."""
