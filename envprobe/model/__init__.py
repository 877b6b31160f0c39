"""Plain data and interfaces that all processes share. Importing it loads no other package."""
