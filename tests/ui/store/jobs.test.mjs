// Where the page's features meet. The server takes 400 characters at most.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Browser, clipFile, elsewhere, fileOf } from "./browser.mjs";

const BOOK = fileOf(
  "book.md",
  "# One\n\nThe first chapter is here.\n\n# Two\n\nZed: The second is too.\nAmy: So it is.\n",
);

const job = (name, body) =>
  test(name, async () => {
    const browser = new Browser();
    await body(await browser.open(), browser);
  });

/** Seconds of hiss, and then the clip, many times over. */
const longClip = () => fileOf("long.wav", readFileSync(process.env.LONG_CLIP));

async function correct(tab, take, index, change) {
  await tab.do("retake", tab.beginRetake, take, index);
  tab.update({ retaking: { ...tab.state.retaking, text: change(tab.state.retaking.text) } });
  await tab.do("retake", tab.retake);
  return tab.state.takes.find(({ madeAt, isEdited }) => madeAt === take.madeAt && isEdited);
}

async function record(tab, file) {
  tab.recorded = file;
  await tab.start("clip", tab.startRecording);
  await tab.do("clip", tab.finishRecording);
}

// A request waits for what the page shows

job("Generate and Save wait for the proposed part, and a typed one counts at once", async (tab, browser) => {
  await tab.do("clip", tab.offerClip, longClip());
  const proposed = tab.shownPart();
  assert.ok(proposed.start > 9);
  tab.movePart({ start: "0:12", duration: "2,5" });
  await tab.speak("Hi.");
  assert.deepEqual([tab.sent[0].ref_start, tab.sent[0].ref_duration], [12, 2.5]);

  tab.movePart(null);
  tab.act("the name", { voiceName: "Part" });
  await tab.start("speech", tab.generate);
  assert.equal(tab.sent.length, 1);
  await browser.calm();
  assert.deepEqual([tab.sent[1].ref_start, tab.sent[1].ref_duration], [proposed.start, proposed.duration]);
  await tab.do("save", tab.saveVoice);
  assert.ok(tab.isSaved());
  await elsewhere("DELETE", "Part");
  await tab.do("page", tab.lookAtServer);
  assert.ok(!tab.isSaved());
});

job("a voice chosen, or text typed, while a file is on its way is the later choice", async (tab, browser) => {
  await tab.start("clip", tab.offerClip, clipFile());
  await tab.start("text", tab.openDocument, BOOK);
  tab.chooseVoice("preset::Cori");
  await tab.speak("Typed.");
  assert.deepEqual([tab.sent[0].input, tab.sent[0].voice, tab.state.clip.name], ["Typed.", "Cori", "john"]);
  await tab.do("text", tab.state.messages.text.button.run);
  assert.equal(tab.state.texts.length, 2);
  assert.equal(browser.held.length, 0);
});

job("a refused file changes nothing, and no other voice speaks in its place", async (tab) => {
  await tab.do("clip", tab.offerClip, clipFile());
  tab.act("the transcript", { transcript: "Old words.", voiceName: "Me" });
  await tab.start("clip", tab.offerClip, fileOf("photo.jpg", "no sound"));
  await tab.speak("Hi.");
  assert.deepEqual([tab.sent, tab.state.clip.name, tab.state.transcript], [[], "john", "Old words."]);
  tab.type("An edit.");
  assert.match(tab.message("clip"), /audio/);

  await tab.do("clip", tab.offerClip, clipFile("cori"));
  assert.deepEqual([tab.message("clip"), tab.state.transcript, tab.state.voiceName], ["", "", "Me"]);
  tab.undo();
  tab.movePart({ start: 1, duration: 2 });
  assert.equal(tab.state.transcript, "");
  tab.undo();
  assert.deepEqual([tab.state.clip.name, tab.state.clipPart, tab.state.transcript], ["john", null, "Old words."]);
  assert.equal(tab.message("clip"), "");
});

job("a request that would be refused does not end the take that is being made", async (tab, browser) => {
  tab.type("A long take.");
  await tab.start("speech", tab.generate);
  await browser.calm(/sound|timer/);
  for (const [name, value] of [
    ["seed", "abc"],
    ["audio_temperature", "1e"],
    ["audio_top_p", "7"],
  ]) {
    tab.setOption(name, value);
    await tab.start("speech", tab.generate);
    await browser.calm(/sound|timer/);
    assert.equal(tab.state.messages.speech.param, name);
    tab.setOption("speed", "2");
    tab.undo();
    assert.ok(tab.message("speech"));
    tab.undo();
    assert.equal(tab.message("speech"), "");
  }
  await browser.calm();
  assert.deepEqual([tab.sent.length, tab.state.takes[0].isWhole], [1, true]);
});

job("a clip that comes while another is being saved is the later choice", async (tab, browser) => {
  await tab.do("clip", tab.offerClip, clipFile());
  tab.act("the name", { voiceName: "First" });
  await tab.start("save", tab.saveVoice);
  await tab.start("clip", tab.offerClip, clipFile("cori"));
  await browser.calm(/audio\/voices/);
  await browser.calm();
  assert.deepEqual(
    [tab.message("save"), tab.usesClip(), tab.state.clip.name, tab.isSaved()],
    ["Saved First.", true, "cori", false],
  );
  await elsewhere("DELETE", "First");
});

job("a name that is left out of the cast is not read out, and has the main voice", async (tab) => {
  tab.chooseVoice("preset::Cori");
  tab.giveVoices([
    ["Ann", "preset::John"],
    ["Nobody", "saved:0:Gone"],
  ]);
  const { sentences } = await tab.speak("Ann: Yes.\nBob: No.");
  assert.deepEqual(
    sentences.map(({ text, voice }) => `${text} ${tab.nameOf(voice)}`),
    ["Yes. John", "No. Cori"],
  );
});

// Nothing is lost

job("takes make room by their size too, and one that cannot fit is said not to be stored", async (tab, browser) => {
  const add = async (text, share) => {
    const block = Object.defineProperty(new Blob(), "size", { value: share * tab.BUDGET_BYTES });
    tab.addTake(new tab.Take({ recipe: { text }, blocks: [block], madeAt: share }));
    await browser.calm();
    return tab.state.takes[0];
  };
  assert.equal(await add("Old.", 13 / 16), tab.nextToGo());
  tab.keepTake(await add("Kept.", 14 / 16), true);
  assert.equal(tab.message("room"), "Removed “Old.” to make room.");
  assert.ok(!tab.isStored(await add("New.", 15 / 16)));
  assert.deepEqual([tab.state.takes.length, browser.database.takes.size], [2, 1]);
});

job("a reload keeps all of a take that has come, and another tab gets the whole of one", async (tab, browser) => {
  tab.type("This one is cut short.");
  await tab.start("speech", tab.generate);
  await browser.calm(/sound|timer/);
  const { frames } = tab.state.take;
  const other = await browser.open();
  assert.deepEqual([other.state.takes[0].frames, other.state.takes[0].isWhole], [frames, false]);
  other.update({ take: other.state.takes[0] });
  await browser.calm();
  assert.deepEqual([other.state.take.frames, other.state.take.isWhole], [tab.state.take.frames, true]);
});

job("recordings wait out a lost connection and a reload, and a bad one displaces none", async (tab, browser) => {
  browser.isOffline = true;
  await record(tab, clipFile());
  await record(tab, new Blob(["half a second"]));
  assert.match(tab.message("clip"), /recording is kept/);
  browser.isOffline = false;
  tab = await tab.reload();
  assert.deepEqual([tab.state.clip.file.size, tab.state.recordings], [clipFile().size, []]);
});

job("Restore makes the same request, and neither it nor Reset takes a pronunciation", async (tab) => {
  await tab.do("clip", tab.offerClip, clipFile());
  tab.movePart({ start: "0.5", duration: "3" });
  tab.setOption("speed", "1.35");
  tab.setOption("pronunciations", "SQL = sequel");
  const take = await tab.speak("SQL it is.");
  tab.reset();
  tab.setOption("pronunciations", "GIF = jif");
  tab = await tab.reload();
  tab.restore(tab.state.takes[0]);
  const again = await tab.speak();
  assert.equal(tab.sent[0].pronunciations, "SQL = sequel\nGIF = jif");
  assert.deepEqual(await again.pcm.bytes(), await take.pcm.bytes());
});

job("takes that made room can all be put back, and a kept one never goes", async (tab) => {
  tab.keepTake(await tab.speak("Kept."), true);
  for (let count = 1; count <= tab.MAX_TAKES + 2; count++) await tab.speak(`${count}`);
  assert.equal(tab.message("room"), "Removed 2 old takes to make room.");
  await tab.do("room", tab.state.messages.room.button.run);
  const { takes } = (await tab.reload()).state;
  assert.deepEqual(
    takes.filter((take) => take.isKept).map((take) => take.recipe.text),
    ["2", "1", "Kept."],
  );
});

job("a kept take outlasts its retake, and a kept retake outlasts Undo", async (tab) => {
  const take = await tab.speak("One. Two.");
  assert.ok(!tab.isPersistent);
  tab.keepTake(take, true);
  assert.ok(tab.isPersistent);
  tab.keepTake(await correct(tab, take, 1, () => "Three."), true);
  tab.undo();
  tab = await tab.reload();
  assert.deepEqual(tab.state.takes.map(({ recipe, isKept }) => isKept && recipe.text).sort(), [
    "One. Three.",
    "One. Two.",
  ]);
  assert.equal(tab.shownText(), "One. Two.");
});

job("a damaged draft gives what is whole of it", async (tab, browser) => {
  for (const draft of ["null", "{", '{"options": null, "text": 5}', '{"cast": {"a": 1}, "clip": {}, "text": "Hi."}']) {
    browser.localStorage["nano-tts / draft 1"] = draft;
    tab = await tab.reload();
  }
  assert.equal((await tab.speak()).recipe.text, "Hi.");
});

job("each tab has its own draft, and can go on from another's", async (tab, browser) => {
  const other = await browser.open();
  tab.type("Mine.");
  await tab.do("clip", tab.offerClip, clipFile());
  other.removeTake(await other.speak("Theirs."));
  tab = await tab.reload();
  assert.deepEqual([tab.shownText(), tab.state.clip.name, tab.state.takes], ["Mine.", "john", []]);
  await tab.switchDraft(tab.state.otherDrafts[0].json);
  assert.deepEqual([tab.shownText(), tab.state.otherDrafts.some(({ text }) => text === "Mine.")], ["Theirs.", true]);
});

// Voices are known by their uids

job("a voice is followed through a rename, and no other speaks for one that is gone", async (tab) => {
  tab.chooseVoice("preset::Linda");
  const presets = await tab.speak("One. Two.");
  await tab.do("clip", tab.offerClip, clipFile());
  tab.act("the name", { voiceName: "Linda" });
  await tab.do("save", tab.saveVoice);
  const mine = await tab.speak();
  await tab.do("voice", tab.editVoice, tab.state.voice, "Me", "");
  for (const [take, name] of [
    [presets, "Linda"],
    [mine, "Me"],
  ]) {
    tab.restore(take);
    await tab.speak();
    assert.equal(tab.sent.at(-1).voice, name);
  }

  tab.act("the name", { voiceName: "Me" });
  await tab.do("save", tab.saveVoice);
  assert.match(tab.questions.at(-1), /recording is destroyed/);
  const count = tab.sent.length;
  await correct(tab, mine, 0, () => "Three.");
  assert.match(tab.message("retake"), /removed or replaced/);
  tab.giveVoices([["Ann", tab.state.voice]]);
  tab.chooseVoice("");
  tab.cancelRetake();
  assert.equal(tab.message("retake"), "");
  await elsewhere("DELETE", "Me");
  await tab.speak("Ann: Hi.\nBob: Hello.");
  assert.match(tab.message("speech"), /voice Me has been removed/);
  assert.equal(tab.sent.length, count);
  tab.giveVoices([["Ann", ""]]);
  assert.equal(tab.message("speech"), "");
});

job("a take of another engine is restored with a warning, and is not retaken", async (tab) => {
  const take = Object.assign(await tab.speak("One. Two."), { engine: "moss" });
  tab.restore(take);
  await correct(tab, take, 0, (text) => text);
  for (const place of ["page", "retake"]) assert.match(tab.message(place), /made by MOSS/);
});

job("once the server is back, nothing says that it is away", async (tab, browser) => {
  browser.isOffline = true;
  await tab.do("text", tab.openDocument, BOOK);
  await tab.do("page", tab.lookAtServer);
  assert.match(tab.message("text"), /cannot be reached/);
  browser.isOffline = false;
  await tab.do("page", tab.lookAtServer);
  assert.deepEqual(tab.state.messages, {});
});

// Corrections

job("a half-typed correction that another take's form has displaced comes back with Undo", async (tab) => {
  const [first, second] = [await tab.speak("One. Two."), await tab.speak("Six. Ten.")];
  await tab.do("retake", tab.beginRetake, first, 1);
  tab.update({ retaking: { ...tab.state.retaking, text: "Two and a" } });
  await tab.do("retake", tab.beginRetake, second, 0);
  assert.equal(tab.state.retaking.text, "Six.");
  tab.undo();
  assert.deepEqual([tab.state.retaking.takeId, tab.state.retaking.text], [first.id, "Two and a"]);
});

for (const [typed, index, from, to, said, voice = "Linda"] of [
  ["Ann: Go.\nBob: It is *very* cold.", 1, "*very* cold", "warm", "It is warm.", "Cori"],
  ["Ann: Bob: you are late.\nBob: No.", 0, "late", "early", "Bob: you are early.", "John"],
  ["Ann: Well. Bob: you are late.\nBob: No.", 1, "late", "early", "Bob: you are early.", "John"],
  ["One. See [it](http://a.b) now. Two.", 1, "now", "later", "See it later."],
  ["🎉🎉 Go on. Go on. Go on.", 1, "Go on.", "Stop!", "Stop!"],
  ["Yes. [pause 1s] $5 is it. No.", 1, "$5", "$6", "$6 is it."],
  ["[voice Cori] One. Two.", 1, "Two", "Six", "Six.", "Cori"],
  ['<voice name="Bob">“It is. Quite so,”</voice> said he.', 1, "Quite", "Just", "Just so", "Cori"],
  ["今天很好。明天下雨。", 1, "明", "后", "后天下雨。"],
]) {
  job(`a correction of ${typed} keeps its markup and its voice`, async (tab) => {
    tab.chooseVoice("preset::Linda");
    tab.giveVoices([
      ["Ann", "preset::John"],
      ["Bob", "preset::Cori"],
    ]);
    const take = await tab.speak(typed);
    tab.type(`${typed}\nA later line.`);
    const edited = await correct(tab, take, index, (text) => text.replace(from, () => to));
    const at = typed.indexOf(from, [...typed].slice(0, take.sentences[index].span[0]).join("").length);
    const expected = typed.slice(0, at) + to + typed.slice(at + from.length);
    assert.deepEqual([edited.recipe.text, tab.shownText()], [expected, `${expected}\nA later line.`]);
    assert.ok(edited.sentences[index].text.includes(said), edited.sentences[index].text);
    assert.deepEqual(
      edited.sentences.map((each) => each.voice),
      take.sentences.map((each) => each.voice),
    );
    assert.equal(edited.sentences[index].voice, `preset::${voice}`);

    const back = await correct(tab, edited, index, (text) => text.replace(to, () => from));
    assert.equal(back.recipe.text, typed);
    assert.ok(Math.abs(back.seconds - take.seconds) < 0.02);
    assert.equal(back.meters.audioSeconds, take.seconds); // The RTF is still that of the first request.
  });
}

job("a retake has today's pronunciations, and its form outlasts a reload", async (tab) => {
  await tab.do("retake", tab.beginRetake, await tab.speak("One. SQL."), 1);
  tab.update({ retaking: { ...tab.state.retaking, text: "SQL too." } });
  tab.setOption("pronunciations", "SQL = sequel");
  tab.setOption("speed", "2");
  tab = await tab.reload();
  await tab.do("retake", tab.retake);
  const { input, pronunciations, speed } = tab.sent[0];
  assert.deepEqual([input, pronunciations, speed, tab.state.retaking], ["SQL too.", "SQL = sequel", undefined, null]);
});

// Files and long texts

job("a book keeps its edits and corrections in every chapter, and its later speakers are known", async (tab) => {
  await tab.do("text", tab.openDocument, BOOK);
  tab.chooseChapter("0");
  const edited = await correct(tab, await tab.speak(), 1, (text) => text.replace("first", "best"));
  assert.deepEqual([tab.speakers(), tab.speakers({ shown: true })], [["Zed", "Amy"], []]);
  tab.chooseChapter("");
  tab.type(tab.shownText().replace("second", "last"));
  tab.chooseChapter("1");
  tab = await tab.reload();
  assert.match(tab.state.texts[0], /best/);
  tab.restore(edited);
  assert.deepEqual([tab.state.chapter, tab.state.document.name], ["0", "book.md"]);
  assert.match(tab.state.texts.join("|"), /^# One[^|]*best[^|]*\|# Two[^|]*last/);

  tab.chooseChapter("");
  tab.type("Something else");
  assert.equal(tab.state.document, null);
});

job("a paste over several chapters leaves each its own text", async (tab) => {
  await tab.do("text", tab.openDocument, BOOK);
  const expected = tab.state.texts.map((text) => text.replace("first", "best"));
  tab.type(expected.join(""), expected.join("").length);
  assert.deepEqual(tab.state.texts, expected);
});

job("a script brings its voices and pronunciations, and subtitles their times", async (tab) => {
  const matter = "voice: Cori\ncast:\n  Ann: john\npronunciations:\n  SQL: sequel";
  await tab.do(
    "text",
    tab.openDocument,
    fileOf("play.md", `---\n${matter}\n---\n\n<voice name="Ann">SQL.</voice> Oh.`),
  );
  await tab.speak();
  const { voice, cast, pronunciations } = tab.sent[0];
  assert.deepEqual([voice, cast, pronunciations], ["Cori", { Ann: "John" }, "SQL = sequel"]);

  const cue = "1\n00:00:02,000 --> 00:00:03,000\nHello.\n";
  await tab.do("text", tab.openDocument, fileOf("film.srt", cue));
  assert.ok(tab.shownText() === cue && tab.isSubtitles(cue));
});

job("a text of any length is heard a part at a time, each word once and in its voice", async (tab) => {
  const numbers = Array.from({ length: 24 }, (_, index) => `This is 🎉 line ${index}.`);
  const text = `[voice Cori] ${numbers.join(" ")}`;
  tab.setOption("max_new_frames", "1");
  await tab.speak(text);
  for (let count = 0; count < 5; count++) await tab.do("speech", tab.speakOn, tab.state.take);
  const sentences = tab.state.takes.toReversed().flatMap((take) => take.sentences);
  assert.ok(tab.state.takes.length > 2);
  assert.deepEqual(
    sentences.map((each) => each.text.match(/\d+/)[0]),
    Object.keys(numbers),
  );
  assert.ok(sentences.every(({ voice }) => voice === "preset::Cori"));

  const edited = await correct(tab, tab.state.takes[1], 1, (line) => line.replace("This", "That"));
  tab.restore(edited);
  assert.deepEqual([tab.state.part, tab.shownText().length], [edited.recipe.source.part, text.length]);
  assert.equal(tab.shownText().split("That").length, 2);
});
