"""The runtime's sub-commands. `ehtnn.cli.main` imports each only when it is asked for."""
