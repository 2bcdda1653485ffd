"""Where text is cut: into sentences as it arrives, and those into pieces that the model can speak."""
