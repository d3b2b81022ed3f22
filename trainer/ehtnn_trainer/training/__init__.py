"""Fitting a tree's networks to a dataset."""
