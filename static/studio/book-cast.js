// The cast: a voice and a sample line for each name in a script, and "Cast this book", which finds a novel's names.

import { auditionWith } from "./audition.js";
import { requestSpeech } from "./clip.js";
import { $, onPress, setText } from "./dom.js";
import { sendJson } from "./http.js";
import { currentBook, readRecipe, readSettings, speechFields, textFields } from "./recipe.js";
import { requestJson } from "./server.js";
import { act, hush, onChange, say, state, watch } from "./store.js";
import { isSubtitles, isTooLong, speakers } from "./text.js";
import { counted, same } from "./util.js";
import { fillVoiceMenu } from "./voice-panel.js";
import { OWN_VOICE, giveVoices, roleVoice, uidOf, usesClip, voiceFor, withVoices } from "./voices.js";
import { pending, query } from "./waiting.js";

const MAX_VOICES = 15; // In one request, beside the narrator's.
const STORY_CHARACTERS = 1000; // A shorter text that was typed is not offered a cast for its quotations.
const QUOTATION = /["“„«»‹「『‘]|^[—–]|(^|\s)'/m;
// With no voice of their own, these have the narrator's.
const ROLES = new Map([
  ["?", "Unknown"],
  ["I", "First person"],
]);

// A long text is sent again only when its speakers change, and not at each pause in the typing.
const characters = query(
  "characters",
  () => (speakers().length ? [speakers(), isTooLong(state.texts.join("")) ? state.document?.id : state.texts] : null),
  (_, signal) => sendJson("studio/characters", { json: { texts: state.texts }, signal }),
);

export const roleName = (role) => ROLES.get(role) ?? role;

const characterOf = (role) => characters.value?.characters.find(({ name }) => name.toLowerCase() === role.toLowerCase());

const uncastRoles = () => speakers().filter((role) => !roleVoice(role) && !ROLES.has(role));

export function mountCast() {
  characters.follow();
  onPress($("#cast-book"), "book-tools", castBook);
  onPress($("#cast-all"), "cast", () => pending(castTheRest()));
  watch(() => {
    const text = state.texts.join("");
    const isStory = (state.document || text.length > STORY_CHARACTERS) && !isSubtitles(text);
    $("#cast-book").hidden = !(isStory && state.voices.length && QUOTATION.test(text));
  });
  watch(() => {
    $("#cast").hidden = !speakers().length || !state.voices.length;
    $("#cast-all").hidden = !uncastRoles().length;
    const question = "Is this a script? Choose a voice for each name.";
    setText($("#cast-title"), speakers().some(roleVoice) ? "The cast" : question);
  });

  // In a long cast, those who say most come first.
  const lines = (role) => characterOf(role)?.lines ?? 0;
  let rows = [];
  onChange(
    () => (speakers().length > 4 ? speakers().toSorted((one, other) => lines(other) - lines(one)) : speakers()),
    (roles) => {
      for (const row of rows) row.remove();
      rows = roles.map(castRow);
      $("#cast-names").append(...rows.map(({ element }) => element));
    },
  );
}

function castRow(role) {
  const element = $("#cast-row").content.firstElementChild.cloneNode(true);
  const [name, count, menu, hear, sample] = element.querySelectorAll("span, small, select, button, q");
  const who = `role ${role}`;
  name.textContent = roleName(role);
  menu.ariaLabel = `Voice of ${name.textContent}`;
  hear.ariaDescription = name.textContent;
  menu.onchange = () => {
    hush(who);
    giveVoices([[role, menu.value]]);
  };
  const stops = [
    auditionWith(hear, who, "cast", () => sampleOf(role)),
    watch(() => {
      const [voice, character] = [roleVoice(role), characterOf(role)];
      const first = ROLES.has(role) || voice === OWN_VOICE ? [] : [[OWN_VOICE, OWN_VOICE]];
      fillVoiceMenu(menu, voice, ROLES.has(role) ? OWN_VOICE : "None", { first });
      setText(count, character ? counted(character.lines, "line") : "");
      setText(sample, character?.sample ?? "");
      hear.disabled = !character?.sample;
    }),
  ];
  return {
    element,
    remove() {
      hush(who);
      for (const stop of stops) stop();
      element.remove();
    },
  };
}

async function sampleOf(role) {
  const voice = roleVoice(role);
  const own = voice && voice !== OWN_VOICE && { voice, useClip: false };
  const fields = speechFields({ ...readSettings([]), ...own, text: characterOf(role).sample });
  const json = { ...fields, word_timestamps: false, response_format: "wav" };
  return (await requestSpeech(json)).blob();
}

/** Voices of the chosen one's language first, or else of the text's, and none twice while others are left. */
async function castTheRest() {
  const wanted =
    voiceFor(state.voice)?.language ?? (await requestJson("studio/pieces", { json: textFields(readRecipe()) })).language;
  const taken = speakers().map(roleVoice);
  const rank = ({ uid, language }) => 2 * (language !== wanted) + taken.includes(uid);
  const voices = state.voices.toSorted((one, other) => rank(one) - rank(other)).slice(0, MAX_VOICES);
  giveVoices(uncastRoles().map((name, index) => [name, voices[index % voices.length].uid]));
}

/** One step for Undo: the voice tags in every chapter, and a voice for each name that has none. */
async function castBook() {
  const { texts, fields } = await currentBook();
  say("book-tools", "Finding who speaks…");
  await pending(
    requestJson("studio/cast", { json: { texts, voice: fields.voice, cast: fields.cast } }).then((reply) => {
      if (!same(texts, state.texts)) throw new Error("The text changed while it was being cast. Cast it again.");
      if (!reply.cast.length) return say("book-tools", "No quotations were found, so there is nobody to cast.");
      const uncast = reply.cast.filter(([role]) => !roleVoice(role)).map(([role, name]) => [role, uidOf(name)]);
      // The cast was chosen to differ from this narrator.
      const narrator = !state.voice && !usesClip() && reply.voice && { voice: uidOf(reply.voice) };
      act("Cast this book", { texts: reply.texts, textEdited: true, ...withVoices(uncast), ...narrator });
      say("book-tools", "Each quotation now has a voice tag, which you can correct. The cast is under Voice.");
    }),
  );
}
