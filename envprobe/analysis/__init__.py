"""From events to counts, and from counts to their causes. It returns data; render/ words it."""
