// Carries a sentence's correction back into the text as it was typed, with its labels, tags and Markdown.

const SLACK = 200; // characters by which a sentence's span may be off
const LETTER = /[\p{L}\p{N}\p{M}]/u;
const MARK = /(?![*_#[\]/])\p{P}/u;

/** `typed` with `correction` in place of `sentence`, and the span, in code points, where that now is. */
export function retyped(typed, sentence, correction) {
  if (correction === sentence.text) return { text: typed, span: sentence.span };
  const characters = [...typed];
  const [start, end] = locate(characters, sentence) ?? trimmed(characters, sentence.span);
  const text = characters.slice(0, start).join("") + correction + characters.slice(end).join("");
  return { text, span: [start, start + [...correction].length] };
}

/** The spoken sentence has lost its markup, so it is found by its letters alone. */
function locate(characters, { text, span }) {
  const lettersOf = (part) => [...part.normalize("NFKD")].filter((each) => LETTER.test(each)).join("");
  const places = [];
  let letters = "";
  for (let at = Math.max(0, span[0] - SLACK); at < Math.min(characters.length, span[1] + SLACK); at++) {
    letters += lettersOf(characters[at]);
    while (places.length < letters.length) places.push(at);
  }
  const wanted = lettersOf(text);
  const miss = ([start, end]) => Math.abs(start - span[0]) + Math.abs(end - span[1]);
  let best = null;
  for (let at = letters.indexOf(wanted); wanted && at >= 0; at = letters.indexOf(wanted, at + 1)) {
    const found = [places[at], places[at + wanted.length - 1] + 1];
    if (!best || miss(found) < miss(best)) best = found;
  }
  if (!best) return null;

  // The signs and punctuation at its ends go with it.
  let [start, end] = best;
  const spoken = [...text];
  const isEdge = (typed, said) => typed === said || (MARK.test(typed ?? "") && MARK.test(said));
  for (let at = spoken.findIndex((each) => LETTER.test(each)); at-- && isEdge(characters[start - 1], spoken[at]);)
    start--;
  let at = spoken.findLastIndex((each) => LETTER.test(each));
  while (++at < spoken.length && isEdge(characters[end], spoken[at])) end++;
  return [start, end];
}

function trimmed(characters, [start, end]) {
  while (start < end && !characters[start]?.trim()) start++;
  while (start < end && !characters[end - 1]?.trim()) end--;
  return [start, end];
}
