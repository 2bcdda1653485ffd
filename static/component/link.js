// The body of a function of `sources`, which has each module's text by its name, after those that it imports.
// It gives the component's module.

const urls = {};
for (const [name, source] of Object.entries(sources)) {
  const linked = source.replace(/"module:(.+?)"/g, (_, imported) => `"${urls[imported]}"`);
  urls[name] = URL.createObjectURL(new Blob([linked], { type: "text/javascript" }));
}
return import(urls["component.js"]);
