"""From recordings and the trunk's stored speech to a phrase's weights and threshold."""
