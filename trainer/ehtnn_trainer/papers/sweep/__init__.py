"""Latency against tree height. Time does not depend on weights, so nothing is trained."""
