// Plain functions that know nothing of the page.

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** Plain data is compared by its content, and anything else, such as a Blob, by its identity. */
export function same(one, other) {
  if (one === other) return true;
  if (![Array, Object].some((kind) => one?.constructor === kind && other?.constructor === kind)) return false;
  const keys = Object.keys(one);
  return keys.length === Object.keys(other).length && keys.every((key) => same(one[key], other[key]));
}

/** An error that is the fault of one of the request's fields. */
export const fault = (param, message) => Object.assign(new Error(message), { param });

export function clock(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const megabytes = (bytes) => `${Number((bytes / 2 ** 20).toFixed(1)).toLocaleString("en")} MB`;

export function quoted(text) {
  const characters = [...text.trim().slice(0, 100)];
  return `“${characters.slice(0, 40).join("")}${characters.length > 40 ? "…" : ""}”`;
}

export function toDataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error("The file could not be read. Choose it again."));
    reader.readAsDataURL(blob);
  });
}

/** A copy that stays readable when the file on the disk is moved or changed. */
export const copyOf = async (file) => new Blob([await file.arrayBuffer()], { type: file.type });
