"""MOSS-TTS-Nano in plain PyTorch: the reference that every fast path is tested against."""
