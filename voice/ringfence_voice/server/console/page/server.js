// Reading from the server, with the operator's key. Every URL is relative, so any mount prefix works.

import { query } from "./format.js";

const PATIENCE_MS = 8000;
const KEY = `ringfence key for ${location.pathname}`;

export class Refused extends Error {
  constructor(status, detail) {
    super(typeof detail === "string" ? detail : `The server answered ${status}.`);
    this.status = status;
  }
}

/** The key lasts as long as the tab, and is never part of a URL. */
export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

export async function get(path, values = {}) {
  // A header can hold nothing but Latin-1, and `fetch` would fail as if the server were down.
  const headers = key.get() ? { Authorization: `Bearer ${key.get().replace(/[^ -ÿ]/g, "?")}` } : {};
  const response = await fetch(path + query(values), { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.ok) return response.json();
  throw new Refused(response.status, (await response.json().catch(() => null))?.detail);
}

export const getCalls = (filters) => get("../record/calls", filters);
export const getCall = (id) => get(`../record/calls/${encodeURIComponent(id)}`);
export const getCounts = (span) => get("../record/counts", span);
export const getAgents = () => get("agents");
export const getTestCase = (call) => get("test-case", { call });
