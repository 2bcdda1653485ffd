"""From samples to the bytes of a file or a stream, with its tags and chapters."""
