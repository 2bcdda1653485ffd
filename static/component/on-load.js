// The body of gr.HTML's `js_on_load`. `sources` has each module's text by its name, after those that it imports.

function link() {
  const urls = {};
  for (const [name, source] of Object.entries(sources)) {
    const linked = source.replace(/"module:(.+?)"/g, (_, imported) => `"${urls[imported]}"`);
    urls[name] = URL.createObjectURL(new Blob([linked], { type: "text/javascript" }));
  }
  return import(urls["component.js"]);
}

// Once for the page, so that its players share one AudioContext.
(window.nanoTtsPlayer ??= link()).then(({ mount }) => mount({ element, props, server, trigger, watch }));
