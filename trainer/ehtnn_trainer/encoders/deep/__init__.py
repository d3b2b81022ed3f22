"""The deep stages to which a node sends an unsure clip."""
