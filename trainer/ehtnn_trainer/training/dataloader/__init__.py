"""Making training batches and feeding them to the device."""
