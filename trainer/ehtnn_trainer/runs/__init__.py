"""A training run from start to finish, its folder and its updates."""
