"""The runtime's sub-commands. `ehtnn.cli` imports each only when it is asked for."""
