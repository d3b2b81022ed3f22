"""Streams: recall, false accepts and cost, for phrases and for sounds."""
