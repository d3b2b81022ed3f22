"""A frozen, pretrained speech encoder: as a tree's trunk, or as the teacher of a small tree."""
