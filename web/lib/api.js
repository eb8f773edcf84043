// The HTTP API, and the token for it.
/** @import { Args, Failure, Results } from "./types.d.ts" */

const TOKEN = "forkpen-token";

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;

/** @param {string} token kept for this tab alone */
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

function signOut() {
  sessionStorage.removeItem(TOKEN);
  dispatchEvent(new Event("signedout"));
}

export class Refusal extends Error {
  /** @param {Failure} failure */
  constructor(failure) {
    super(failure.message);
    this.failure = failure;
  }
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
export async function request(path, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` };
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => {
    throw new Error("forkpen does not answer. Is `forkpen dashboard` or `forkpen serve` still running?");
  });
  if (response.status === 401 && hasToken()) signOut();
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

/**
 * @template {keyof Results} Tool
 * @param {Tool} tool
 * @param {Args} args
 * @returns {Promise<Results[Tool]>}
 */
export async function call(tool, args = {}) {
  const response = await request(`tools/${tool}`, { method: "POST", body: JSON.stringify(args) });
  return (await response.json()).result;
}

/**
 * @param {string} sandbox
 * @param {string} path
 */
export async function download(sandbox, path) {
  const response = await request(`sandboxes/${encodeURIComponent(sandbox)}/files?path=${encodeURIComponent(path)}`);
  // A blob has this page's origin, so it must never be of a type that a browser runs.
  const href = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  const name = path.replace(/^.*\//s, "").replace(/\p{C}/gu, "_");
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
