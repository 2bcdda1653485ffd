// Voices are known by the server's uids, which outlast a rename. A request has their names as they are then.

import { lookAtServer, unsupported } from "./server.js";
import { act, state } from "./store.js";

export const AUTOMATIC = "Automatic";
export const OWN_VOICE = "(narrator)"; // In a cast, the voice that speaks the rest.
const UID = /^(?:preset|saved):\w*:/; // It ends in the voice's first name.

const isCalled = (one, other) => one.toLowerCase() === other.toLowerCase();

/** It also takes a name, as scripts have, and as release 0.1.0 stored. */
export function voiceFor(id) {
  const find = (test) => (id ? state.voices.find(test) : undefined);
  return find(({ uid }) => uid === id || uid === `saved::${id}`) ?? find(({ name }) => isCalled(name, id));
}

export const isUid = (id) => UID.test(id);

export const uidOf = (name) => state.voices.find((voice) => isCalled(voice.name, name))?.uid ?? name;

export const nameOf = (id) => voiceFor(id)?.name ?? id.replace(UID, "");

const isGone = (id) => Boolean(id && id !== OWN_VOICE && state.voices.length && !voiceFor(id));

export const labelOf = (id) => voiceFor(id)?.label ?? (isGone(id) ? `${nameOf(id)} (gone)` : nameOf(id) || AUTOMATIC);

const usedBy = ({ voice, cast, useClip }) => [useClip ? "" : voice, ...cast.map(([, id]) => id)];

/** A saved voice may have been renamed or replaced elsewhere since the last look. */
export async function refreshVoices(recipe) {
  if (usedBy(recipe).some((id) => voiceFor(id)?.kind === "saved")) await lookAtServer();
}

/** What to say if any of a recipe's voices cannot speak. */
export function goneFrom(recipe) {
  const gone = [...new Set(usedBy(recipe).filter(isGone).map(nameOf))];
  if (!gone.length) return null;
  const which = gone.length > 1 ? `voices ${gone.join(" and ")} have` : `voice ${gone[0]} has`;
  return `The ${which} been removed or replaced, or cannot be had from this engine now.`;
}

export const usesClip = () => state.useClip && state.clip !== null && !unsupported("ref_audio");

export const chooseVoice = (voice) => act("the choice of voice", { voice, useClip: false });

export const roleVoice = (role) => state.cast.find(([each]) => isCalled(each, role))?.[1] ?? "";

/** The change that gives roles their voices, or with "", takes them away. */
export function withVoices(pairs) {
  const others = state.cast.filter(([role]) => !pairs.some(([each]) => isCalled(each, role)));
  return { cast: [...others, ...pairs.filter(([, voice]) => voice)] };
}

export const giveVoices = (pairs) => act("the casting", withVoices(pairs));
