"""The `ehtnn` command line."""
