"""The voices that Piper has, which can be asked without importing it."""

from nano_tts.errors import InvalidRequest
from nano_tts.options import SpeechOptions
from nano_tts.voices import Voice, VoiceLibrary

MODELS = {
    "Linda": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "John": "en/en_US/john/medium/en_US-john-medium.onnx",
    "Cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
NEEDS_MOSS = "needs the MOSS engine, and Piper is running."


def find_piper_voice(library: VoiceLibrary, options: SpeechOptions, *, saved: bool) -> Voice:
    cure = f"{NEEDS_MOSS} Choose one of {', '.join(MODELS)}, or start with --engine moss."
    if options.ref_audio is not None:
        raise InvalidRequest(f"Cloning {cure}", param="ref_audio")
    voice = library.find(options.voice, saved=saved, among=MODELS)
    if voice.kind != "preset" or voice.name not in MODELS:
        raise InvalidRequest(f"The voice {voice.name!r} {cure}", param="voice")
    return voice
