"""Naive Bayes: summaries of the rows, the likelihoods that they give, and Bayes' rule."""
