"""Metrics, the protocols that apply them to a model, and bench suites."""
