"""`nano-tts bench`: the speed, memory and fidelity of this install, each beside a baseline from the same run."""
