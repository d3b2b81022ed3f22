"""Timing a bundle on this machine, with nothing but the runtime."""
