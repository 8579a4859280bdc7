// The list of calls. New ones wait behind a button, so the rows never move under the reader.

import { badge, h, patch, select, table } from "./dom.js";
import { dateAndTime, inWords, linkTo, minutesAndSeconds, plural } from "./format.js";
import { getCalls } from "./server.js";

const PAGE = 50;
const INSTANT_S = 1e-6;
const FLAGS = { failed: "With a failure", blocked: "With a block", live: "Live" };
const FILTERS = ["since", "until", "number", "user_id", "agent", "direction", "outcome", ...Object.keys(FLAGS)];
const OUTCOMES = ["answered", "machine", "busy", "no_answer", "failed"];

export function callsView({ values, agents, place, refresh }) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, values[name]]));
  const showNew = h("button.primary", { hidden: true });
  const list = h("div.stack", { tabindex: -1 });
  showNew.onclick = () => {
    delete place.before;
    list.focus({ preventScroll: true });
    refresh();
  };

  async function update() {
    const { before } = place;
    const [found, newer] = await Promise.all([
      getCalls({ ...filters, until: values.before ?? before ?? filters.until, limit: PAGE + 1 }),
      before && !values.before ? getCalls({ ...filters, since: before, limit: PAGE }) : [],
    ]);
    if (before !== place.before) return; // the button was pressed meanwhile
    if (found.length) place.before ??= found[0].started_at + INSTANT_S;
    else delete place.before;
    showNew.hidden = !newer.length;
    showNew.textContent = `Show ${newer.length < PAGE ? plural(newer.length, "new call") : `${PAGE}+ new calls`}`;
    const calls = found.slice(0, PAGE);
    const none = Object.values(filters).some(Boolean) ? "No call on record matches." : "No calls yet.";
    patch(
      list,
      h("div.card", calls.length ? callTable("Calls, the latest first", calls, agents) : h("p.empty", none)),
      h(
        "p.pages",
        values.before && h("a", { href: linkTo("calls", filters) }, "Latest calls"),
        found.length > PAGE &&
          h("a", { href: linkTo("calls", { ...filters, before: calls.at(-1).started_at }) }, "Older calls"),
      ),
    );
  }
  return {
    title: "Calls",
    nodes: [h("div.choices", { "aria-live": "polite" }, showNew), filterForm(filters, agents), list],
    update,
    everyMs: 2000,
  };
}

function filterForm(filters, agents) {
  const field = (label, name, type, value) =>
    h("div.field", h("label", { for: name }, label), h("input", { name, id: name, type, value }));
  const oneOf = (label, name, options) => select(label, name, filters[name], [["", "Any"], ...options]);
  const named = (names) => names.map((name) => [name, inWords(name)]);
  const flag = ([name, label]) =>
    h(
      "label.flag",
      h("input", { type: "checkbox", name, id: name, value: "true", checked: Boolean(filters[name]) }),
      label,
    );
  const form = h(
    "form.filters",
    { role: "search", "aria-label": "Filter the calls" },
    field("From", "since", "datetime-local", localTime(filters.since)),
    field("Until", "until", "datetime-local", localTime(filters.until)),
    field("Number", "number", "tel", filters.number),
    field("User", "user_id", "text", filters.user_id),
    oneOf(
      "Agent",
      "agent",
      agents.map((name) => [name, name]),
    ),
    oneOf("Direction", "direction", named(["inbound", "outbound"])),
    oneOf("Outcome", "outcome", named(OUTCOMES)),
    h(
      "div.actions",
      h("div.flags", Object.entries(FLAGS).map(flag)),
      h("a", { href: linkTo("calls") }, "Clear"),
      h("button.primary", { id: "filter" }, "Filter"),
    ),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const given = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
    for (const name of ["since", "until"]) given[name] &&= new Date(given[name]).toISOString();
    if (/^\+?[\d ().-]+$/.test(given.number)) given.number = given.number.replace(/[ ().-]/g, "");
    location.hash = linkTo("calls", given);
  };
  const used = Object.values(filters).filter(Boolean).length;
  const hasRoom = matchMedia("(min-width: 40rem)").matches;
  return h(
    "details.card.filtering",
    { open: hasRoom },
    h("summary", used ? `Filters (${used} in use)` : "Filters"),
    form,
  );
}

/** What a datetime-local field takes, from seconds since 1970 or an ISO time. */
function localTime(moment) {
  const date = new Date(Number(moment) * 1000 || moment);
  return Number.isNaN(date.getTime())
    ? null
    : new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function callTable(caption, calls, agents) {
  const row = (call) => {
    const key = `${call.id} ${call.started_at}`;
    const number = call.direction === "outbound" ? call.called : call.caller;
    const user = !isAnonymous(call) && call.user_id !== number && call.user_id;
    const how = [number && user, call.direction, call.transport, agents.length > 1 && call.agent];
    return h(
      "tr",
      { "data-key": key },
      h(
        "th",
        { scope: "row" },
        h(
          "a",
          { href: linkTo("call", { id: call.id }), id: `call ${key}`.replace(/\s/g, "-") },
          dateAndTime(call.started_at),
        ),
        h("small.id", call.id),
      ),
      h("td", number || user || "Anonymous", h("small", how.filter(Boolean).join(" · "))),
      h(
        "td.wide.number",
        call.ended_at ? minutesAndSeconds(call.duration) : "–",
        h("small", plural(call.turn_count, "turn")),
      ),
      h("td", outcomeBadges(call), call.outcome === "answered" && h("small", call.reason)),
    );
  };
  const list = table(caption, ["Started", "Who", ["Length", "wide number"], "Outcome"], calls.map(row));
  list.className = "calls";
  return list;
}

export const isAnonymous = (call) => call.user_id.startsWith("anonymous-");

export function outcomeBadges(call) {
  const failure = call.failures
    ? `${call.failures} failed`
    : call.failed && call.outcome !== "failed" && "had a failure";
  return h(
    "span.badges",
    call.ended_at ? badge(call.outcome, inWords(call.outcome)) : badge("live"),
    call.blocks > 0 && badge("blocked", `${call.blocks} blocked`),
    failure && badge("failed", failure),
  );
}
