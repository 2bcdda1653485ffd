"""The voices that Wyoming's callers are shown."""

from wyoming.info import Attribution, Info, TtsProgram, TtsVoice

from nano_tts import __version__
from nano_tts.errors import InvalidRequest
from nano_tts.server.api import Api
from nano_tts.text.languages.names import LANGUAGES
from nano_tts.voices import Voice
from nano_tts.voices.voice import fold, unknown_voice

_MODELS = {
    "moss": Attribution("OpenMOSS", "https://github.com/OpenMOSS/MOSS-TTS-Nano"),
    "piper": Attribution("Piper", "https://github.com/OHF-Voice/piper1-gpl"),
}


def check_offered(api: Api) -> None:
    """Refuse a `--wyoming-voice` that would offer nothing."""
    settings = api.settings
    if settings.wyoming_voice and settings.wyoming is None:
        raise InvalidRequest("--wyoming-voice needs --wyoming PORT.", param="wyoming_voice")
    for name in () if settings.api_base else settings.wyoming_voice:  # Another server's are not known yet.
        voices = api.tts.voices.list()
        if not any(voice.is_called(name) for voice in voices):
            saved = [voice for voice in voices if voice.kind == "saved"]
            raise InvalidRequest(f"--wyoming-voice: {unknown_voice(name, saved, 'saved voice')}", param="wyoming_voice")


async def offered(api: Api) -> list[Voice]:
    """The saved voices that visitors may use here."""
    names = api.settings.wyoming_voice
    voices = await api.voices(owner=True) if names else []
    return [voice for voice in voices if voice.kind == "saved" and any(map(voice.is_called, names))]


async def info(api: Api, *, owner: bool) -> Info:
    """Home Assistant offers a voice only for the languages that it lists.

    A voice is steadiest in its own. So it lists that, and those of the engine's that have no voice of their own.
    """
    found = [*await api.voices(owner=owner), *([] if owner else await offered(api))]
    voices = {fold(voice.name): voice for voice in found}.values()  # A saved voice hides a preset of its name.
    engine = api.tts.status.info
    spoken, own = (engine and engine.languages) or LANGUAGES, {voice.language for voice in voices}
    others = [language for language in spoken if language not in own]
    credit = _MODELS.get(engine.name if engine else "", Attribution("Nano TTS", ""))

    def described(voice: Voice) -> TtsVoice:
        languages = [voice.language, *others] if voice.language else list(spoken)
        return TtsVoice(voice.name, credit, installed=True, description=voice.label, version=None, languages=languages)

    program = TtsProgram(
        "Nano TTS",
        credit,
        installed=True,
        description="A local voice studio and speech server",
        version=__version__,
        voices=[described(voice) for voice in voices],
        supports_synthesize_streaming=True,
    )
    return Info(tts=[program])
