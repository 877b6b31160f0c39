"""The one reader of a run's folder, which turns what the user's processes wrote into a Trace."""
