"""Rules on what the program logs about its episodes."""
