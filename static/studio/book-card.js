// One book in the list: how far it has got, and what can be done with it.

import { roleName } from "./book-cast.js";
import { bookPlayer } from "./book-player.js";
import { bookFor, command, downloadBook } from "./books.js";
import { $, make, onPress, setItems, setText } from "./dom.js";
import { inOurWords, showMessages } from "./messages.js";
import { onChange, say, state, watch } from "./store.js";
import { clock, counted, megabytes } from "./util.js";
import { AUTOMATIC, nameOf } from "./voices.js";

const FORMAT_NAMES = { opus: "Opus", chapters: "MP3s by chapter", master: "Mastered MP3s" };
const formatName = (format) => FORMAT_NAMES[format] ?? format.toUpperCase();

export function bookCard(id, { isOpen }) {
  const element = $("#book-card").content.firstElementChild.cloneNode(true);
  const [part, place] = [(name) => element.querySelector(`.book-${name}`), `book ${id}`];
  // It is still shown in the instant between its removal and that of its card.
  let last;
  const book = () => (last = bookFor(id) ?? last);
  const player = bookPlayer(element, book, place);
  part("body").open = isOpen;

  onPress(part("stop"), place, () => command(`/${id}/${book().step ? "stop" : "resume"}`));
  onPress(part("download"), place, () => downloadBook(id, part("format").value));
  onPress(part("earlier"), place, () => downloadBook(id, "earlier"));
  onPress(part("undo"), place, async () => {
    await command(`/${id}/undo`);
    part("pieces").firstElementChild.focus();
  });
  onPress(part("remove"), place, async () => {
    if (!confirm(`Remove “${book().title}” from the server, with all that has been spoken of it?`)) return;
    const neighbour = element.nextElementSibling ?? element.previousElementSibling;
    await command(`/${id}`, { method: "DELETE" });
    (neighbour?.querySelector("summary") ?? $("#generate")).focus();
  });

  const pieceRow = (piece) => {
    const { chapter, start, end, text, doubt, retake } = piece;
    const [hear, again] = ["Hear", "Retake"].map((label) => make("button", { className: "chip" }, label));
    onPress(hear, place, () => player.play(chapter, start, end));
    onPress(again, place, () => command(`/${id}/retake`, { json: { chapter, retake } }));
    again.hidden = !retake;
    const where = book().chapters.length > 1 ? `Chapter ${chapter}, at ${clock(start)}` : `At ${clock(start)}`;
    const words = make("p", { className: "grow" }, make("q", { dir: "auto" }, text));
    words.append(make("span", { className: "hint" }, `${where}: ${doubt ?? "retaken"}.`));
    return make("li", { className: "line" }, words, hear, again);
  };
  const fold = (name, title, count) => {
    part(name).hidden = !count;
    setText(part(name).firstElementChild, title);
    return part(name).lastElementChild;
  };

  const stops = [
    player.remove,
    showMessages(part("messages"), place),
    onChange(
      () => book().formats,
      (formats) => part("format").replaceChildren(...formats.map((format) => new Option(formatName(format), format))),
    ),
    onChange(
      () => book().pieces,
      (pieces) => {
        const doubts = pieces.filter(({ doubt }) => doubt).length;
        const list = fold("pieces", doubts ? counted(doubts, "doubtful piece") : "Retaken pieces", pieces.length);
        const focused = [...list.children].findIndex((row) => row.contains(document.activeElement));
        list.replaceChildren(...pieces.map(pieceRow));
        list.children[focused]?.querySelector("button").focus();
      },
    ),
    onChange(
      () => Object.entries(book().figures),
      (figures) => {
        const faulty = figures.filter(([, { faults }]) => faults.length).length;
        const title = faulty ? `${counted(faulty, "mastered file")} outside ACX's limits` : "The mastered files' figures";
        fold("figures", title, figures.length).querySelector("tbody").replaceChildren(...figures.map(figuresRow));
      },
    ),
    watch(() => {
      const { title, state: stage, step, fraction, error, notices, downloads, is_spoken, cast, pieces, chapters } = book();
      const roles = Object.entries(cast).map(([role, name]) => `${roleName(role)} as ${voiceName(book(), name)}`);
      element.dataset.state = stage;
      setText(part("title"), title);
      setText(part("status"), statusOf(book()));
      setText(part("facts"), factsOf(book()));
      setText(part("error"), inOurWords(error ?? ""));
      setItems(fold("cast", `A cast of ${roles.length}`, roles.length), roles);
      setItems(
        fold("notices", counted(notices.length, "notice"), notices.length),
        notices.map((notice) => inOurWords(notice)),
      );
      Object.assign(part("progress"), { value: fraction, hidden: stage === "done" });
      setText(part("stop"), step ? "Stop" : "Resume");
      part("stop").hidden = stage === "done";
      part("format").hidden = part("download").hidden = !is_spoken;
      part("earlier").hidden = !downloads.earlier;
      const { undoable_retakes: undoable } = book();
      part("undo").hidden = !undoable;
      setText(part("undo"), undoable > 1 ? `Undo the last ${undoable} retakes` : "Undo the last retake");
      pieces.forEach(({ chapter }, index) => {
        const row = part("pieces").lastElementChild.children[index];
        for (const button of row?.querySelectorAll("button") ?? []) button.ariaDisabled = !chapters[chapter - 1].stamp;
      });
    }),
  ];

  return {
    element,
    reveal() {
      part("body").open = true;
      element.scrollIntoView({ block: "nearest" });
    },
    remove() {
      for (const stop of stops) stop();
      say(place, null);
      element.remove();
    },
  };
}

const voiceName = ({ uids }, name) => (Object.hasOwn(uids, name) ? nameOf(uids[name]) : name);

function statusOf({ state: stage, step, fraction, seconds_left: left, is_spoken, retakes, restore, format }) {
  const percent = `${Math.floor(100 * fraction)}%`;
  if (step && state.booksAreStale) return `Last seen at ${percent}. The server is not answering.`;
  if (stage === "queued") return "Waiting for its turn";
  if (stage === "done") return "Done";
  if (!step) {
    const lacking = retakes.length ? `before its ${restore ? "undo" : "retake"}` : `before its ${formatName(format)} was written`;
    return `${stage === "failed" ? "Failed" : "Stopped"} ${is_spoken ? lacking : `at ${percent}`}`;
  }
  const doing = { speaking: "Speaking", retaking: restore ? "Undoing" : "Retaking", master: "Mastering" }[step];
  const more = left ? `, about ${counted(Math.ceil(left / 60), "minute")} left` : "";
  return `${doing ?? `Writing the ${formatName(step)}`}: ${percent}${more}`;
}

function factsOf(book) {
  const { voice, seconds, size_bytes, downloads, format } = book;
  const length = seconds >= 3600 ? `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min` : clock(seconds);
  return [
    `Voice: ${voice ? voiceName(book, voice) : AUTOMATIC}`,
    seconds && length,
    downloads[format] && `${formatName(format)}: ${megabytes(downloads[format].size_bytes)}`,
    `${megabytes(size_bytes)} on the server`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function figuresRow([name, { rms_db, peak_db, noise_floor_db, faults }]) {
  const cells = [[name, ...faults].join("\n"), ...[rms_db, peak_db, noise_floor_db].map((db) => db.toFixed(1))];
  return make("tr", {}, ...cells.map((cell) => make("td", { dir: "auto" }, cell)));
}
