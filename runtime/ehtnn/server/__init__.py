"""A Wyoming server, for Home Assistant. It needs the `wyoming` extra."""
