"""Rules on how episodes end."""
