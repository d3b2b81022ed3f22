"""Shipped models. Each folder holds a bundle, the recipe that trained it and its model card."""
