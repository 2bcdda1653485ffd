// Seeded runs of edits, late answers and reloads. RUNS names the seeds, as "first-last".

import assert from "node:assert/strict";
import { test } from "node:test";
import { Browser, clipFile, elsewhere, fileOf } from "./browser.mjs";

const STEPS = 120;
const BOOK = "# One\n\nAnn: Yes. It is *so*.\n\n# Two\n\nBob: No 🎉.\nAnn: Yes.\n";
const FILES = [fileOf("book.md", BOOK), fileOf("note.txt", "A note. Yes."), fileOf("photo", "\0\0\0\0\xff")];
const CLIPS = [clipFile("john"), clipFile("cori"), fileOf("silence", "no sound")];
const WORDS = ["Yes. ", "It rains. ", "\nAnn: Go. ", "\nBob: Why? ", "🎉 SQL. "];

/** Mulberry32. */
const generator = (seed) => () => {
  let bits = Math.imul((seed += 0x6d2b79f5) ^ (seed >>> 15), seed | 1);
  bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
  return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
};

const plain = (value) => JSON.parse(JSON.stringify(value, (_, each) => (each instanceof Blob ? each.size : each)));

/** What the panels would show, worked out here a second time. */
function checkRequest({ state, shownPart }, sent) {
  const nameOf = (id) => state.voices.find(({ uid }) => uid === id).name;
  const text = state.chapter ? state.texts[state.chapter] : state.texts.join("");
  const roles = state.cast.filter(([role]) => new RegExp(`^ *${role}:`, "m").test(text));
  assert.equal(sent.input, text);
  const cast = Object.entries(sent.cast ?? {}).filter(([, name]) => name !== "(narrator)");
  assert.deepEqual(cast.sort(), roles.map(([role, id]) => [role, nameOf(id)]).sort());
  assert.equal(sent.speed, state.options.speed && Number(state.options.speed));
  assert.equal(sent.pronunciations, state.options.pronunciations);
  if (!(state.useClip && state.clip))
    return assert.deepEqual([sent.voice, sent.ref_audio], [state.voice ? nameOf(state.voice) : undefined, undefined]);
  assert.equal(Buffer.from(sent.ref_audio.split(",")[1], "base64").length, state.clip.file.size);
  assert.equal(sent.ref_start ?? shownPart().start, Number(shownPart().start));
  assert.equal(sent.ref_text ?? "", state.transcript);
}

async function run(seed) {
  const random = generator(seed);
  const one = (items) => items[Math.floor(random() * items.length)];
  const browser = new Browser();
  let saved = await elsewhere("POST", "", { name: `Me ${seed}`, audio_sample: CLIPS[1] });
  let tab = await browser.open();
  let latest = {}; // what the user's last choice of each calls for, however late the answers to earlier ones come
  const listed = new Set(); // the takes that they have not removed, by when each was made

  const draft = () => plain(tab.pick(Object.keys(tab.BLANK_DRAFT)));
  const facts = () => ({ text: tab.state.texts.join(""), clip: tab.state.clip?.name, useClip: tab.state.useClip });
  const lines = () => tab.state.options.pronunciations?.split("\n") ?? [];
  const chose = (...keys) => keys.forEach((key) => (latest[key] = facts()[key]));
  const anyVoice = () => one(["", saved.uid, "preset::Linda", "preset::John"]);
  const withTake = (action) => () => tab.state.takes.length && action(one(tab.state.takes));
  const step = (from, action) => () => {
    const { before = {}, revert } = tab.state[from].at(-1) ?? {};
    const kept = tab.state.takes.filter((take) => take.isKept && tab.state[from].at(-1)?.label === "the retake");
    action();
    chose(...Object.keys(before).map((key) => (key === "texts" ? "text" : key)));
    for (const take of kept) assert.ok(tab.state.takes.some(({ id, isKept }) => id === take.id && isKept));
    if (revert && from === "redo") listed.clear();
  };

  const edits = {
    type() {
      const text = tab.shownText();
      tab.type(random() < 0.2 ? one(WORDS) : random() < 0.5 ? text + one(WORDS) : one(WORDS) + text);
      chose("text");
    },
    example: () => (tab.act("the example", tab.plainText("An example.")), chose("text")),
    chapter: () => tab.state.texts.length > 1 && tab.chooseChapter(one(["", "0", "1"])),
    voice: () => (tab.chooseVoice(anyVoice()), chose("useClip")),
    cast: () => tab.giveVoices([[one(["Ann", "Bob"]), anyVoice()]]),
    speed: () => tab.setOption("speed", one(["2", "4"])),
    pronounce: () => tab.setOption("pronunciations", [...lines(), `w${lines().length} = word`].join("\n")),
    part: () => tab.state.clip && tab.movePart(one([null, { start: "1", duration: "2" }])),
    transcript: () => tab.state.clip && tab.act("the transcript", { transcript: one(["Hello.", "Bye."]) }),
    discard: () => (tab.discardClip(), chose("clip", "useClip")),
    reset: () => (tab.reset(), chose("text", "clip", "useClip")),
    restore: withTake((take) => (tab.restore(take), chose("text", "useClip", take.recipe.useClip && "clip"))),
  };
  const others = {
    open() {
      const file = one(FILES);
      if (file !== FILES[2]) latest.text = file === FILES[0] ? bookText : "A note. Yes.";
      return tab.start("text", tab.openDocument, file);
    },
    clip() {
      const file = one(CLIPS);
      if (file !== CLIPS[2]) Object.assign(latest, { clip: file.name, useClip: true });
      return tab.start("clip", tab.offerClip, file);
    },
    generate: () => tab.start("speech", tab.generate),
    again: () => others.generate(),
    stop: () => tab.stopGenerating(),
    undo: step("undo", () => tab.undo()),
    redo: step("redo", () => tab.redo()),
    keep: withTake((take) => tab.keepTake(take, true)),
    remove: withTake((take) => (tab.removeTake(take), listed.delete(take.madeAt))),
    retake: withTake(async (take) => {
      await settle();
      if (!take.sentences.length || !tab.state.takes.includes(take)) return;
      await tab.do("retake", tab.beginRetake, take, take.sentences.indexOf(one(take.sentences)));
      tab.update({ retaking: { ...tab.state.retaking, text: `${tab.state.retaking.text} Indeed.` } });
      tab.onSpeech = () => (tab.onSpeech = onSpeech);
      await tab.start("retake", tab.retake);
      tab.onSpeech = onSpeech;
      latest.isBeingCorrected = true;
    }),
    async rename() {
      await settle();
      saved = await elsewhere("PATCH", saved.name, { name: `${saved.name}!` });
      await tab.do("page", tab.lookAtServer);
    },
    async reload() {
      await browser.idle();
      const ids = tab.state.takes.map(({ id }) => id); // One that was still coming is listed after it too.
      const stored = () => plain([draft(), tab.state.retaking, tab.state.takes.filter(({ id }) => ids.includes(id))]);
      const before = stored();
      tab = Object.assign(await tab.reload(), { onSpeech });
      assert.deepEqual(stored(), before);
      latest = {};
    },
  };
  const onSpeech = (tab.onSpeech = (sent) => {
    try {
      checkRequest(tab, sent);
    } catch (error) {
      browser.errors.push(error);
    }
  });

  async function settle() {
    await browser.calm();
    const { isBeingCorrected, ...wanted } = latest;
    if (isBeingCorrected) delete wanted.text;
    for (const key of Object.keys(facts()))
      if (key in wanted) assert.equal(facts()[key], wanted[key], `the latest ${key}`);
    latest = {};
  }

  function edit(name) {
    const [before, typed, pronounced, steps] = [draft(), tab.shownText(), lines(), tab.state.undo];
    edits[name]();
    for (const line of pronounced) assert.ok(lines().includes(line), "a pronunciation is gone");
    if (before.textEdited && ["example", "reset", "restore"].includes(name)) {
      assert.ok(
        Object.values(browser.localStorage).some((json) => JSON.parse(json).text === typed),
        "typing is gone",
      );
    }
    if (tab.state.undo.length <= steps.length || random() < 0.7) return;
    const after = draft();
    others.undo();
    assert.deepEqual(draft(), before, "Undo takes back one action");
    others.redo();
    assert.deepEqual(draft(), after);
  }

  await tab.do("text", tab.openDocument, FILES[0]);
  const bookText = tab.shownText();
  const names = [];
  try {
    for (let count = 0; count < STEPS; count++) {
      const name = one([...Object.keys(edits), ...Object.keys(others), "type", "type"]);
      names.push(name);
      await (name in edits ? edit(name) : others[name]());
      await browser.idle();
      while (browser.held.length && random() < 0.6) await browser.release(one(browser.held));
      for (const madeAt of listed) {
        const present = [...tab.state.takes, ...(tab.state.messages.room?.dropped ?? [])];
        assert.ok(
          present.some((take) => take.madeAt === madeAt),
          "a take is gone",
        );
      }
      for (const take of tab.state.takes) listed.add(take.madeAt);
      // A failure in the page's own code would be shown as if it were the server's.
      for (const { text } of Object.values(tab.state.messages))
        assert.doesNotMatch(text, /undefined|null|not a function/);
    }
    await settle();
    await others.reload();
  } catch (error) {
    throw new Error(`After ${names.slice(-20).join(", ")}`, { cause: error });
  } finally {
    await elsewhere("DELETE", saved.name);
  }
}

const [first, last] = process.env.RUNS.split("-").map(Number);
for (let seed = first; seed <= last; seed++) test(`seed ${seed}`, () => run(seed));
