// Requests that the user is waiting for. If the login has ended, they ask for another and go on.

import { send } from "./http.js";
import { logIn } from "./login.js";

/** As `send`. */
export async function request(path, init) {
  try {
    return await send(path, init);
  } catch (error) {
    // With --api-base, a 401 may be the other server's.
    if (error.status !== 401 || !(await logIn())) throw error;
    return send(path, init);
  }
}

export const requestJson = async (path, init) => (await request(path, init)).json();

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
