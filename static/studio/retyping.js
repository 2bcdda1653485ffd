// Carries a sentence's correction back into the text as it was typed, with its labels, tags and Markdown.

const SLACK = 200; // characters by which a sentence's span may be off
const LETTER = /[\p{L}\p{N}\p{M}]/u;
const MARK = /(?![*_#[\]/])\p{P}/u;
// Markup whose letters are not spoken: a link's address, and a tag.
const UNSPOKEN = /(?<=\])\([^()\s]{1,2000}\)|<\/?[a-z][^<>]{0,2000}>/gi;

/** `typed` with the words changed that `correction` changes in `sentence`, and that sentence's new span. */
export function retyped(typed, sentence, correction) {
  const [characters, old, now] = [typed, sentence.text, correction].map((text) => [...text]);
  let [first, last] = [0, old.length];
  while (first < last && old[first] === now[first]) first++;
  while (last > first && now.length - old.length + last > first && old[last - 1] === now.at(last - 1 - old.length))
    last--;

  const visible = [...typed.replace(UNSPOKEN, (markup) => "\0".repeat([...markup].length))];
  const places = placesOf(old, visible, sentence.span);
  const span = places ? [places[0][0], places.at(-1)[1]] : trimmed(characters, sentence.span);
  let [start, end] = span;
  let words = now;
  if (places) {
    start = first < last ? places[first][0] : (places[first - 1]?.[1] ?? start);
    end = first < last ? places[last - 1][1] : start;
    words = now.slice(first, now.length - (old.length - last));
  }
  if (correction === sentence.text) return { text: typed, span };
  const text = [...characters.slice(0, start), ...words, ...characters.slice(end)].join("");
  return { text, span: [span[0], span[1] + words.length - (end - start)] };
}

const plain = (text) => text.normalize("NFKD");

/** Where each spoken character was typed, as [start, end], which is empty for one that was not. */
function placesOf(spoken, typed, span) {
  let at = firstLetter(spoken, typed, span);
  if (at === undefined) return null;
  const stands = (mark = "", said) =>
    plain(mark).includes(plain(said)) || [/\s/, MARK].some((kind) => kind.test(mark) && kind.test(said));
  // The signs and punctuation before its first letter go with it.
  for (let lead = spoken.findIndex((each) => LETTER.test(each)); lead-- && stands(typed[at - 1], spoken[lead]);) at--;
  return spoken.map((said) => {
    let next = at;
    while (next < typed.length && !stands(typed[next], said) && !LETTER.test(typed[next]) && typed[next] !== "\n")
      next++;
    return stands(typed[next], said) ? [next, (at = next + 1)] : [at, at];
  });
}

/** The spoken sentence has lost its markup, so it is found by its letters alone. */
function firstLetter(spoken, typed, span) {
  const lettersOf = (part) => [...plain(part)].filter((each) => LETTER.test(each)).join("");
  const places = [];
  let letters = "";
  for (let at = Math.max(0, span[0] - SLACK); at < Math.min(typed.length, span[1] + SLACK); at++) {
    letters += lettersOf(typed[at]);
    while (places.length < letters.length) places.push(at);
  }
  const wanted = lettersOf(spoken.join(""));
  const found = [];
  for (let at = letters.indexOf(wanted); wanted && at >= 0; at = letters.indexOf(wanted, at + 1)) found.push(at);
  const miss = (at) => Math.abs(places[at] - span[0]) + Math.abs(places[at + wanted.length - 1] - span[1]);
  return places[found.sort((one, other) => miss(one) - miss(other))[0]];
}

function trimmed(characters, [start, end]) {
  while (start < end && !characters[start]?.trim()) start++;
  while (start < end && !characters[end - 1]?.trim()) end--;
  return [start, end];
}
