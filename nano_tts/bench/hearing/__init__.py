"""How well Whisper times words and finds faults, measured on Piper's speech."""
