"""From continuous audio to events."""
