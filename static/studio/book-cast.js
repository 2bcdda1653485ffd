// A voice for each name in a script.

import { $, make, onPress } from "./dom.js";
import { readRecipe, textFields } from "./recipe.js";
import { requestJson } from "./server.js";
import { onChange, state, watch } from "./store.js";
import { speakers } from "./text.js";
import { fillVoiceMenu } from "./voice-panel.js";
import { giveVoices, roleVoice, voiceFor } from "./voices.js";

export function mountCast() {
  onPress($("#cast-all"), "voice", async () => {
    // Voices of the chosen one's language first, or else of the text's, and none twice while others are left.
    const wanted =
      voiceFor(state.voice)?.language ??
      (await requestJson("studio/pieces", { json: textFields(readRecipe()) })).language;
    const taken = speakers().map(roleVoice);
    const rank = ({ uid, language }) => 2 * (language !== wanted) + taken.includes(uid);
    const voices = state.voices.toSorted((one, other) => rank(one) - rank(other));
    const uncast = speakers().filter((name) => !roleVoice(name));
    giveVoices(uncast.map((name, index) => [name, voices[index % voices.length].uid]));
  });

  const field = (name) => {
    const menu = make("select", { onchange: () => giveVoices([[name, menu.value]]) });
    return make("label", { className: "field" }, make("span", { dir: "auto" }, name), menu);
  };
  onChange(speakers, (names) => $("#cast-names").replaceChildren(...names.map(field)));
  watch(() => {
    const names = speakers();
    $("#cast").hidden = !names.length || !state.voices.length;
    $("#cast-all").disabled = names.every(roleVoice);
    names.forEach((name, index) => fillVoiceMenu($("#cast-names").children[index].lastChild, roleVoice(name), "None"));
  });
}
