"""Choosing the number of k-means clusters."""
