"""Makes one rerun of the audit, in the user's process. envprobe/audit/ plans and compares them."""
