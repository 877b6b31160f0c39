"""Notes what the user's program logs, evaluates and reads at the ends of its episodes."""
