"""Keyword spotting on the streaming trunk: what streams, clips and the making of models all share."""
