"""Extreme learning machines: a random hidden layer, and a ridge regression on its outputs."""
