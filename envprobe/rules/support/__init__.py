"""Code that several rules share, some of it with the inspector and the probes."""
