"""The presets and the saved voices together: finding one by name, saving one, and preparing its clip."""

import builtins
import dataclasses
import os
import secrets
import threading
from collections.abc import Callable, Collection, Hashable
from pathlib import Path

from cachetools import LRUCache

from nano_tts import paths
from nano_tts.audio import Clip, read_clip
from nano_tts.audio.clips.cleaning import level_clip, read_excerpt
from nano_tts.audio.clips.decoding import ClipSource
from nano_tts.audio.clips.parts import WHOLE, Part
from nano_tts.errors import InvalidRequest, ModelUnavailable
from nano_tts.voices.derived import Derived
from nano_tts.voices.presets import Preset, Presets
from nano_tts.voices.references import ClipDigest, Reference, content_key
from nano_tts.voices.store import Store, name_in_use
from nano_tts.voices.transcripts import misfit
from nano_tts.voices.voice import DEFAULT_NAME, SAVED_SUFFIX, Voice, checked_name, checked_note, fold, unknown_voice

# The presets that stand in for each of OpenAI's voices, in order of choice. The last is bundled, so one always exists.
_OPENAI_VOICES = {
    **dict.fromkeys(("alloy", "coral", "marin"), ("ava", "linda")),
    **dict.fromkeys(("nova", "sage", "shimmer"), ("bella", "cori")),
    **dict.fromkeys(("ash", "cedar", "echo", "onyx"), ("adam", "john")),
    **dict.fromkeys(("ballad", "fable", "verse"), ("nathan", "john")),
}
# A voice is steadiest in its own language: Junhao, speaking English, falls silent for seconds at a time.
_DEFAULT_PRESETS = {"zh": "junhao", "yue": "junhao", "ja": "sakura"}
_DEFAULT_PRESET_OTHERWISE = "ava"
_CACHE_BYTES = 40_000_000  # More than the longest clip, which the cache would refuse if it did not fit.


class VoiceLibrary:
    """The presets, and the voices saved under `home`. Safe to use from many threads and processes.

    Where a method takes `saved=False`, saved voices are neither used nor named: that is the view for visitors.
    `presets` is a folder with a `presets.json` to use in place of the package's own.
    """

    openai_names = tuple(_OPENAI_VOICES)

    def __init__(self, home: str | os.PathLike[str] | None = None, *, presets: Path | None = None) -> None:
        folder = paths.home() if home is None else Path(home)
        self._presets = Presets(folder / "cache" / "presets", presets)
        self._store = Store(folder / "voices")
        self._derived_folder = folder / "cache" / "voices"
        self._references: LRUCache[Hashable, Reference] = LRUCache(_CACHE_BYTES, lambda kept: kept.samples.nbytes)
        self._references_lock = threading.Lock()

    def list(self, *, saved: bool = True) -> builtins.list[Voice]:
        """The presets, then the saved voices. A saved voice hides a preset of the same name."""
        own = self._store.voices() if saved else []
        hidden = {fold(voice.name) for voice in own}
        return [preset.voice for name, preset in self._presets.by_name.items() if name not in hidden] + own

    def available(self, *, saved: bool = True) -> builtins.list[Voice]:
        """The same, less the presets that are known to be out of reach right now. Makes no network call."""
        return [
            voice
            for voice in self.list(saved=saved)
            if voice.kind == "saved" or self._presets.within_reach(self._preset(voice))
        ]

    def reachable(self, *, saved: bool = True) -> builtins.list[Voice]:
        """The same, once fetching the default has told whether the presets that must be downloaded can be had."""
        self.find(None, saved=saved)
        return self.available(saved=saved)

    def damaged(self) -> builtins.list[str]:
        """The files of saved voices that cannot be read. `remove` takes one in place of a name."""
        return self._store.damaged()

    def bundled(self) -> builtins.list[Voice]:
        """The presets that come with the package, which every local engine can speak."""
        return [preset.voice for preset in self._presets.by_name.values() if preset.file]

    def stamp(self, *, saved: bool = True) -> object:
        """A value that changes whenever `available` may have, by any process. It is cheap enough to poll."""
        return [voice.name for voice in self.available(saved=False)], saved and self._store.stamps()

    def first_on_disk(self) -> Voice | None:
        """The usual default if it needs no download, or else the first preset that needs none."""
        presets = self._presets.by_name
        keys = sorted(presets, key=lambda key: key != _DEFAULT_PRESET_OTHERWISE)
        return next((presets[key].voice for key in keys if self._presets.on_disk(presets[key])), None)

    def add(
        self,
        name: str,
        clip: ClipSource,
        *,
        ref_text: str | None = None,
        ref_start: float | None = None,
        ref_duration: float | None = None,
        consent: str | None = None,
        replace: bool = False,
        clean_reference: bool = True,
    ) -> Voice:
        """Save a recording, or a part, as a voice. `ref_text` has its words, and `consent` the speaker's permission.

        With `clean_reference` off, nothing is trimmed from it.
        """
        name = checked_name(name)
        transcript, consent = checked_note(ref_text, "ref_text"), checked_note(consent, "consent")
        if not replace and self._preset_called(fold(name)):
            raise name_in_use(name)
        part = Part(ref_start, ref_duration)
        excerpt = read_excerpt(clip, part) if clean_reference else read_clip(clip, clean=False, part=part)
        notices = (level_clip(excerpt) if clean_reference else excerpt).notices
        if cause := misfit(transcript, excerpt):
            transcript, notices = None, (*notices, f"{cause} The transcript was not kept.")
        voice = Voice(
            name, "saved", transcript=transcript, notices=notices, _uid=f"saved:{secrets.token_hex(8)}:{name}"
        )
        self._store.save(voice, excerpt, consent=consent, replace=replace)
        self._derived(name).clear()
        return voice

    def rename(self, name: str, new_name: str, *, replace: bool = False) -> Voice:
        """Give a saved voice another name. One that is in use is taken over only with `replace`."""
        return self.edit(name, new_name=new_name, replace=replace)

    def edit(
        self, name: str, *, new_name: str | None = None, ref_text: str | None = None, replace: bool = False
    ) -> Voice:
        """Change a saved voice's name, its transcript or both. None leaves one as it is; "" clears the transcript."""
        key, changes = _saved_key(name), dict[str, str | None]()
        if self._store.stamp(key) is None:
            raise self._not_saved(name, "changed")
        if new_name is not None:
            changes["name"] = new_name = checked_name(new_name)
            if not replace and fold(new_name) != key and self._preset_called(fold(new_name)):
                raise name_in_use(new_name)
        if ref_text is not None:
            changes["transcript"] = checked_note(ref_text, "ref_text")
        if (voice := self._store.edit(key, changes, replace=replace)) is None:
            raise self._not_saved(name, "changed")
        if fold(voice.name) != key:
            self._derived(key).clear()
            self._derived(voice.name).clear()
        return voice

    def remove(self, name: str) -> None:
        """Delete a saved voice, and all that was kept of it. A preset that it hid comes back."""
        if not self._store.remove(key := _saved_key(name)):
            raise self._not_saved(name, "removed")
        self._derived(key).clear()

    def taken_by(self, name: str) -> str | None:
        """The name of the voice, if any, that saving under `name` needs `replace` for. Makes no network call."""
        try:
            voice = self._store.find(name)
        except ModelUnavailable:  # A damaged voice still holds its name.
            return name
        preset = self._preset_called(fold(name))
        return voice.name if voice else preset.voice.name if preset else None

    def find(
        self, name: str | None, *, language: str | None = None, saved: bool = True, among: Collection[str] | None = None
    ) -> Voice:
        """The voice with this name or label, in any case.

        No name, "default" and OpenAI's names give the first fitting preset that can be had, fetching it if need be,
        with a notice if it is not the usual one. The default that fits follows `language`, a code such as "zh" or
        "en-GB"; without one it is the first preset. With `among`, the choice is between the presets named there, and
        nothing is fetched.
        """
        key = fold(name or "") or DEFAULT_NAME
        if key == DEFAULT_NAME:
            return self._first_preset((default_preset(language),) if language else (), saved, among)
        if saved and (voice := self._store.find(_saved_key(key))):
            return voice
        if preset := self._preset_called(key):
            return preset.voice
        if key in _OPENAI_VOICES:
            return self._first_preset(_OPENAI_VOICES[key], saved, among)
        choices = self.available(saved=saved) if among is None else self._presets_among(among)
        raise unknown_voice(name or "", choices)

    def reference(self, source: Voice | ClipSource, *, clean: bool = True, part: Part = WHOLE) -> Reference:
        """The prepared clip for a voice, or for `part` of a recording's bytes or path. Recent ones are kept."""
        if not isinstance(source, Voice):
            key = content_key(source), clean, part
            return self._cached(key, lambda: _prepare_recording(source, clean, part))
        if source.kind == "saved":
            stamp = self._store.stamp(source.name)
            return self._cached((source.name, stamp, clean), lambda: self._prepare_saved(source.name, clean))
        preset = self._preset(source)
        clean = clean and not preset.url  # OpenMOSS's own code only resamples its presets.
        return self._cached((preset.sha256, clean), lambda: self._prepare_preset(preset, clean))

    def _cached(self, key: Hashable, prepare: Callable[[], Reference]) -> Reference:
        with self._references_lock:
            if known := self._references.get(key):
                return known
        reference = prepare()  # Outside the lock: a download or a long decode must not hold up known voices.
        with self._references_lock:
            return self._references.setdefault(key, reference)

    def _prepare_saved(self, name: str, clean: bool) -> Reference:
        derived = self._derived(name)
        if (found := self._store.load(name)) is None:
            raise unknown_voice(name, self.available())
        voice, excerpt = found
        # What was done to the clip was told when it was saved.
        clip = dataclasses.replace(level_clip(excerpt), notices=()) if clean else excerpt
        return Reference.of(clip, voice.transcript, derived)

    def _prepare_preset(self, preset: Preset, clean: bool) -> Reference:
        clip = read_clip(self._presets.clip(preset), clean=clean, listen=False)
        return Reference.of(Clip(clip.samples), preset.voice.transcript, Derived(self._derived_folder, preset.sha256))

    def _derived(self, saved_name: str) -> Derived:
        path, stamp = self._store.path(saved_name), self._store.stamp(saved_name)
        return Derived(self._derived_folder, path.name, path, stamp)

    def _not_saved(self, name: str, verb: str) -> InvalidRequest:
        if preset := self._preset_called(fold(name)):
            return InvalidRequest(f"{preset.voice.name} is a preset. Only saved voices can be {verb}.", param="name")
        return unknown_voice(name, self._store.voices(), "saved voice")

    def _preset(self, voice: Voice) -> Preset:
        if preset := self._presets.by_name.get(fold(voice.name)):
            return preset
        raise unknown_voice(voice.name, self.list(saved=False))

    def _preset_called(self, key: str) -> Preset | None:
        presets = self._presets.by_name
        return presets.get(key) or next((each for each in presets.values() if fold(each.voice.label) == key), None)

    def _presets_among(self, names: Collection[str]) -> builtins.list[Voice]:
        keys = {fold(name) for name in names}
        return [preset.voice for key, preset in self._presets.by_name.items() if key in keys]

    def _first_preset(self, preferred: tuple[str, ...], saved: bool, among: Collection[str] | None) -> Voice:
        presets = self._presets.by_name
        allowed = presets.keys() if among is None else {fold(voice.name) for voice in self._presets_among(among)}
        keys = [key for key in dict.fromkeys((*preferred, *presets)) if key in allowed]
        wanted = presets.get(preferred[0]) if preferred else None
        if wanted:
            keys.sort(key=lambda key: presets[key].voice.language != wanted.voice.language)
        # A hidden preset is the last resort: asking again by its name would give the saved voice.
        keys.sort(key=lambda key: saved and self._store.stamp(key) is not None)
        obstacle = None
        for preset in (presets[key] for key in keys):
            if among is not None:
                return preset.voice
            if preset is wanted or self._presets.within_reach(preset):
                try:
                    self.reference(preset.voice)
                except ModelUnavailable as error:
                    obstacle = error.message if preset is wanted else obstacle
                    continue
                notices = (f"{preset.voice.name} is speaking in place of the usual voice. {obstacle}",)
                return dataclasses.replace(preset.voice, notices=notices) if obstacle else preset.voice
        raise ModelUnavailable("No preset voice is available. Install Nano TTS again, or give a clip.", param="voice")


def default_preset(language: str) -> str:
    return _DEFAULT_PRESETS.get(fold(language).replace("_", "-").partition("-")[0], _DEFAULT_PRESET_OTHERWISE)


def _saved_key(name_or_label: str) -> str:
    return fold(name_or_label).removesuffix(SAVED_SUFFIX)


def _prepare_recording(source: ClipSource, clean: bool, part: Part) -> Reference:
    if isinstance(source, ClipDigest):
        raise InvalidRequest("The server does not have this clip ready. Send the clip itself.", param="ref_audio")
    return Reference.of(read_clip(source, clean=clean, part=part))
