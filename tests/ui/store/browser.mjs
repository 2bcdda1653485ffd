// The page's store, without its panels, in a stand-in for a browser. The server is real.
// Each answer of the server's, and each timer, is held until the test lets it go, so any of them can be late.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { SourceTextModule } from "node:vm";

export const SERVER = process.env.STUDIO_URL;
const STATIC = new URL("../../../", import.meta.url);
const MODULES = "store clip drafts recipe retake saved-voices server speaking storage take takes text voices".split(
  " ",
);
const SAME_EVERY_TIME = /studio\/(text|clip|outline|sentence-ends|pieces)/;

const replies = new Map();
const nextTurn = () => new Promise(setImmediate);

export const fileOf = (name, content) => new File([content], name);
export const clipFile = (name = "john") => fileOf(name, readFileSync(new URL(`voices/${name}.flac`, STATIC)));

/** What another tab, or the command line, might do to the saved voices. */
export async function elsewhere(method, name, fields = {}) {
  const body = new FormData();
  for (const entry of Object.entries(fields)) body.set(...entry);
  const reply = await fetch(`${SERVER}v1/audio/voices${name && "/"}${name}`, { method, body });
  assert.ok(reply.ok, await reply.clone().text());
  return reply.json();
}

class Storage {
  getItem(key) {
    return this[key] ?? null;
  }
  setItem(key, value) {
    this[key] = String(value);
  }
  removeItem(key) {
    delete this[key];
  }
}

class FileReader {
  async readAsDataURL(blob) {
    this.result = `data:${blob.type};base64,${Buffer.from(await blob.arrayBuffer()).toString("base64")}`;
    this.onload();
  }
}

export class Browser {
  localStorage = new Storage();
  database = { takes: new Map(), files: new Map() };
  held = []; // { name, release, tab }
  isOffline = false;
  errors = [];
  #channels = [];
  #busy = new Set();

  /** Resolves when nothing more will happen until something that is held is let go. */
  async idle() {
    for (let quiet = 0; quiet < 4; quiet = this.#busy.size ? 0 : quiet + 1)
      await Promise.all([...this.#busy, nextTurn()]);
    assert.deepEqual(this.errors, []);
  }

  async release(item) {
    this.held.splice(this.held.indexOf(item), 1);
    item.release();
    await this.idle();
  }

  /** Let all go, in order, but for those whose names match `except`. */
  async calm(except = /^$/) {
    await this.idle();
    for (let item; (item = this.held.find(({ name }) => !except.test(name)));) await this.release(item);
  }

  /** A tab, which has all that the modules export, and `sent`: the requests for speech. */
  async open(sessionStorage = new Storage()) {
    const tab = { sent: [], questions: [], onSpeech() {}, recorded: null };
    const globals = this.#globals(tab, sessionStorage);
    const modules = new Map();
    const load = (url) => {
      const source = `const { ${Object.keys(globals)} } = import.meta;${readFileSync(new URL(url.pathname.slice(1), STATIC))}`;
      const initializeImportMeta = (meta) => Object.assign(meta, globals, { url: url.href });
      return new SourceTextModule(source, { identifier: url.href, initializeImportMeta });
    };
    const entry = new SourceTextModule(MODULES.map((name) => `export * from "./${name}.js";`).join(""), {
      identifier: `${SERVER}static/studio/`,
    });
    await entry.link((specifier, { identifier }) => {
      const url = new URL(specifier, identifier);
      return modules.get(url.href) ?? modules.set(url.href, load(url)).get(url.href);
    });
    await entry.evaluate();
    Object.assign(tab, entry.namespace, {
      /** Begin something as a control would, whose failure is shown at `place`. */
      start: (place, action, ...args) => (tab.reporting(place, action)(...args), this.idle()),
      do: (...given) => tab.start(...given).then(() => this.calm()),
      speak: (text) => (text && tab.type(text), tab.do("speech", tab.generate)).then(() => tab.state.takes[0]),
      setOption: (name, value) => tab.act(name, { options: { ...tab.state.options, [name]: value } }),
      message: (place) => tab.state.messages[place]?.text ?? "",
      reload: async () => {
        await this.idle();
        tab.isClosed = true;
        this.held = this.held.filter((item) => item.tab !== tab);
        return this.open(sessionStorage);
      },
    });
    await tab.openStorage(tab.loadTakes);
    await tab.loadTakes();
    for (const follow of [tab.outline.follow, tab.otherOutline.follow, tab.followClip, tab.lookAtServer]) follow();
    await this.calm(/sound|timer/);
    return tab;
  }

  #hold(tab, name, release) {
    const item = { name, release, tab };
    if (!tab.isClosed) this.held.push(item);
    return item;
  }

  #track(promise) {
    const noted = promise.finally(() => this.#busy.delete(noted));
    this.#busy.add(noted);
    return noted;
  }

  #globals(tab, sessionStorage) {
    const channels = this.#channels;
    return {
      sessionStorage,
      localStorage: this.localStorage,
      indexedDB: { open: () => this.#request(tab, () => this.#connection(tab)) },
      fetch: (url, init) => this.#fetch(tab, url, init),
      setTimeout: (action, _, ...args) => this.#hold(tab, "timer", () => action(...args)),
      clearTimeout: (timer) => (this.held = this.held.filter((item) => item !== timer)),
      setInterval() {},
      confirm: (question) => Boolean(tab.questions.push(question)),
      reportError: (error) => this.errors.push(error),
      addEventListener() {},
      FileReader,
      location: { hash: "" },
      document: {},
      window: {},
      navigator: {
        mediaDevices: { getUserMedia: async () => ({ getTracks: () => [] }) },
        storage: { persist: async () => (tab.isPersistent = true) },
      },
      MediaRecorder: class {
        start() {}
        stop = () => this.ondataavailable({ data: tab.recorded });
      },
      BroadcastChannel: class {
        constructor() {
          channels.push(Object.assign(this, { tab }));
        }
        postMessage(data) {
          for (const other of channels) if (other !== this && !other.tab.isClosed) other.onmessage?.({ data });
        }
      },
    };
  }

  #request(tab, work) {
    const request = { result: work() };
    this.#track(nextTurn().then(() => tab.isClosed || request.onsuccess?.()));
    return request;
  }

  #connection(tab) {
    const objectStore = (name) => {
      const map = this.database[name];
      const work = {
        get: (key) => map.get(key),
        getAll: () => [...map.values()],
        getAllKeys: () => [...map.keys()],
        put: (value, key) => map.set(key, value),
        delete: (key) => map.delete(key),
      };
      return new Proxy(work, {
        get:
          (_, method) =>
          (...args) =>
            this.#request(tab, () => work[method](...args)),
      });
    };
    return {
      transaction: () => {
        const transaction = { objectStore };
        this.#track(nextTurn().then(() => transaction.oncomplete()));
        return transaction;
      },
    };
  }

  /** The server does its work at once. Speech comes in two halves, of which the second is held as "sound". */
  async #fetch(tab, url, { signal, ...init }) {
    if (this.isOffline) throw new TypeError("Failed to fetch");
    const isSpeech = url.pathname.endsWith("audio/speech");
    if (isSpeech) tab.onSpeech(tab.sent[tab.sent.push(JSON.parse(init.body)) - 1]);
    const ask = async () => {
      const key = SAME_EVERY_TIME.test(url) && url + (await new Blob([init.body]).text());
      if (replies.has(key)) return replies.get(key);
      const reply = await fetch(url, init);
      const whole = { bytes: await reply.bytes(), status: reply.status, headers: reply.headers };
      if (key) replies.set(key, whole);
      return whole;
    };
    const { bytes, ...head } = await this.#track(ask());
    const checkAbort = (fail) =>
      signal?.addEventListener("abort", () => signal.reason.name === "AbortError" && fail(signal.reason));
    await new Promise((resolve, reject) => (this.#hold(tab, url.pathname, resolve), checkAbort(reject)));
    if (signal?.reason?.name === "AbortError") throw signal.reason;
    if (!isSpeech || head.status !== 200) return new Response(bytes, head);
    const start = (stream) => {
      stream.enqueue(bytes.slice(0, bytes.length >> 1));
      checkAbort((reason) => stream.error(reason));
      this.#hold(
        tab,
        "sound",
        () => signal.aborted || (stream.enqueue(bytes.slice(bytes.length >> 1)), stream.close()),
      );
    };
    return new Response(new ReadableStream({ start }), head);
  }
}
