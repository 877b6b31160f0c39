"""Records env calls, in the user's processes. At start-up it imports only the standard library."""
