"""What can be wrong with an env or a trainer. Each rule is one file, GROUP/rule_name.py."""
