"""The report's sentences, made from the data that analysis returns. All of it is plain text."""
