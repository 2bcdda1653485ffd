// What a request must wait for: work that will change the draft, and what only the server can derive from it.

import { onChange, state, update } from "./store.js";
import { same } from "./util.js";

const unsettled = new Set();

/** Note work that will change the draft. */
export function pending(promise) {
  const noted = promise.finally(() => unsettled.delete(noted));
  unsettled.add(noted);
  return noted;
}

/** Resolves when no work is pending, and the queries that `needed` gives are current. It fails if any of them does. */
export async function settled(needed = () => []) {
  for (;;) {
    const queries = needed().filter(({ isCurrent }) => !isCurrent);
    if (!unsettled.size && !queries.length) return;
    await Promise.all(unsettled.size ? unsettled : queries.map((each) => each.ask()));
  }
}

/**
 * Something that only the server can derive from the state. `question` gives what it depends on, or null if it is not
 * wanted. The answer is kept with its question, under the key `name`, so a late one is never taken for a newer one's.
 */
export function query(name, question, answer, pauseSeconds = 0.3) {
  let asking = null;
  const isAnswered = () => same(state[name]?.asked, question());
  const self = {
    /** The latest, which is the answer to an earlier question unless it `isCurrent`. */
    get value() {
      return state[name]?.value;
    },
    get error() {
      return isAnswered() ? state[name].error : undefined;
    },
    get isCurrent() {
      return !question() || (isAnswered() && !state[name].error);
    },
    async ask() {
      const asked = question();
      if (self.isCurrent) return;
      if (!same(asking?.asked, asked)) {
        asking?.control.abort();
        asking = { asked, control: new AbortController() };
        asking.done = settle(asking);
      }
      await asking.done;
      if (self.error) throw self.error;
    },
    /** Ask whenever the question has changed, and if it failed, when the server is back. */
    follow() {
      let timer;
      onChange(
        () => [question(), state.connected],
        () => {
          clearTimeout(timer);
          timer = setTimeout(() => self.ask().catch(() => {}), 1000 * pauseSeconds);
        },
      );
    },
  };
  async function settle(mine) {
    const { asked, control } = mine;
    const outcome = await (async () => ({ value: await answer(asked, control.signal) }))().catch((error) => ({
      error,
    }));
    if (asking !== mine) return;
    asking = null;
    if (same(asked, question())) update({ [name]: { asked, ...outcome } });
  }
  return self;
}
