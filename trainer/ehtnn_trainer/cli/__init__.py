"""The trainer's sub-commands."""
