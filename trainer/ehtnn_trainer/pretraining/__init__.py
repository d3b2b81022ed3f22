"""Pretraining the streaming trunk, a causal phone recogniser, on transcribed speech."""
