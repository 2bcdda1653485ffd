"""From a recording as people bring it to the reference clip that the model clones."""
