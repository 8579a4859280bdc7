// Shows the view that the address names, keeps it fresh, and says when it is not.
//
// A view is `({values, agents, place, refresh}) => {title, nodes, update, everyMs}`. `values` are the address's
// parameters, and `place` is an object that the view gets again if the reader comes back to it.

import { callView } from "./call.js";
import { callsView } from "./calls.js";
import { h } from "./dom.js";
import { now, timeOfDay } from "./format.js";
import { guardsView } from "./guards.js";
import { overview } from "./overview.js";
import { getAgents, key, Refused } from "./server.js";

const VIEWS = new Map([
  ["overview", overview],
  ["calls", callsView],
  ["call", callView],
  ["guards", guardsView],
]);
const RETRY_MS = 2000;
const $ = (id) => document.getElementById(id);
const places = new Map();
let agents = null;
let visit = null;

function placeInHistory() {
  if (!places.has(history.state)) {
    history.replaceState(String(Math.random()), "");
    places.set(history.state, {});
  }
  return places.get(history.state);
}

function navigate() {
  const [, named, search] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const name = VIEWS.has(named) ? named : "overview";
  const previous = visit;
  if (previous) {
    clearTimeout(previous.timer);
    Object.assign(previous.place, { scroll: scrollY, focus: document.activeElement.id });
  }
  const values = Object.fromEntries(new URLSearchParams(search));
  visit = { name, values, place: placeInHistory(), movesFocus: Boolean(previous) };
  if (previous?.name === name) visit.place.focus ??= previous.place.focus;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash.startsWith(`#/${name}`) ? "page" : null;
  }
  refresh(visit);
}

async function refresh(own) {
  if (own !== visit) return;
  if (own.isBusy) return void (own.again = true);
  clearTimeout(own.timer);
  own.isBusy = true;
  let wait = RETRY_MS;
  try {
    agents ??= (await getAgents()).map((agent) => agent.name);
    own.view ??= VIEWS.get(own.name)({ values: own.values, agents, place: own.place, refresh: () => refresh(own) });
    await own.view.update();
    if (own !== visit) return;
    own.updatedAt = now();
    wait = own.view.everyMs;
    showFreshness(own, null);
  } catch (error) {
    if (own !== visit) return;
    if (error.status === 401) return askForKey(error.message);
    showFreshness(own, error);
  } finally {
    own.isBusy = false;
  }
  if (own.view && !own.isShown) show(own);
  own.timer = setTimeout(() => document.hidden || refresh(own), own.again ? 0 : wait);
  own.again = false;
}

function show(own) {
  const heading = h("h1", { tabindex: -1 }, own.view.title);
  own.isShown = true;
  document.title = `${own.view.title} · Ringfence console`;
  $("sign-in").hidden = true;
  $("sign-out").hidden = !key.get();
  $("view").replaceChildren(heading, ...own.view.nodes);
  if (own.movesFocus) for (const node of [heading, $(own.place.focus)]) node?.focus({ preventScroll: true });
  scrollTo(0, own.place.scroll ?? 0);
}

function showFreshness({ updatedAt }, error) {
  const why = error instanceof Refused ? error.message : "The server did not answer.";
  const state = updatedAt ? `Stale: last updated at ${timeOfDay(updatedAt)}.` : "Nothing could be loaded.";
  const warning = error ? `${state} ${why} Trying again.` : "";
  if ($("stale").textContent !== warning) $("stale").textContent = warning; // or it would be announced each time
  $("updated").textContent = error ? "" : `Updated ${timeOfDay(updatedAt)}`;
}

function askForKey(refusal) {
  const needsNoKey = refusal?.includes("RINGFENCE_API_KEY"); // the server has none, and says what to do
  $("refusal").textContent = needsNoKey ? refusal : refusal && key.get() ? "That is not this server's API key." : "";
  key.forget();
  clearTimeout(visit?.timer);
  agents = null;
  visit = { place: {} };
  for (const id of ["view", "stale", "updated"]) $(id).replaceChildren();
  $("sign-out").hidden = true;
  $("sign-in").hidden = false;
  $("key").focus();
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  key.set($("key").value.trim());
  $("key").value = "";
  navigate();
};
$("sign-out").onclick = () => askForKey(null);
document.addEventListener("visibilitychange", () => document.hidden || !visit.name || refresh(visit));
history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
navigate();
