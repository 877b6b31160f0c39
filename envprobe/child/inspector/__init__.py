"""Shows the first calls of each env to the rules, inside its process. It never calls the env."""
