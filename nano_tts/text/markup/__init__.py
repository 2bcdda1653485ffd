"""What is typed around the words: Markdown, hidden blocks, pause tags and voice tags."""
