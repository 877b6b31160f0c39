- id: envprobe
  name: envprobe check
  description: Check the RL envs that [tool.envprobe] in pyproject.toml lists.
  entry: envprobe check
  # An env needs its project's packages, so the hook runs in the project's own environment.
  language: system
  pass_filenames: false
  require_serial: true
  files: \.(py|toml|ya?ml|json)$
