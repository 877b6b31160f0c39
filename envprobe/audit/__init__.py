"""Plans the audit's reruns and compares them, in envprobe's process. rules/audit/ judges."""
