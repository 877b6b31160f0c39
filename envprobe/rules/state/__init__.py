"""Rules on state and seeding."""
