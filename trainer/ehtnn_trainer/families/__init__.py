"""One trainer for each family of model. `base` has the interface, and `choice` picks among them."""
