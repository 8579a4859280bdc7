// One call as it went, live or finished.

import { isAnonymous, outcomeBadges } from "./calls.js";
import { h, patch } from "./dom.js";
import { dateAndTime, linkTo, minutesAndSeconds, plural } from "./format.js";
import { getCall } from "./server.js";
import { testCase } from "./test-case.js";
import { timeline } from "./timeline.js";

export function callView({ values: { id = "" }, agents }) {
  const body = h("div.stack");
  const tools = h("div.choices");
  const view = { title: "Call", nodes: [tools, body], update, everyMs: 1000 };

  async function update() {
    const call = id ? await getCall(id).catch((error) => (error.status === 404 ? null : Promise.reject(error))) : null;
    if (!call) {
      tools.replaceChildren();
      return patch(body, h("p.card.empty", `No call “${id}” is on record. It may have expired or been erased.`));
    }
    if (!tools.hasChildNodes()) tools.append(...testCase(id));
    const parts = [call, ...call.later_parts];
    view.everyMs = parts.every((part) => part.ended_at) ? 5000 : 1000;
    patch(
      body,
      parts.map((part) => h("div.call", { "data-key": part.started_at }, facts(part, agents), timeline(part))),
    );
  }
  return view;
}

function facts(call, agents) {
  const numberLink = (number) => number && h("a", { href: linkTo("calls", { number }) }, number);
  const agentLink = (agent) => (agents.length > 1 ? h("a", { href: linkTo("calls", { agent }) }, agent) : agent);
  const rows = [
    ["Started", dateAndTime(call.started_at)],
    [
      "Length",
      [call.ended_at && minutesAndSeconds(call.duration), plural(call.turn_count, "turn")].filter(Boolean).join(", "),
    ],
    ["Why it ended", call.reason],
    ["From", numberLink(call.caller)],
    ["To", numberLink(call.called)],
    [
      "User",
      isAnonymous(call) ? "Anonymous" : h("a", { href: linkTo("calls", { user_id: call.user_id }) }, call.user_id),
    ],
    ["Line", [call.direction, call.transport].filter(Boolean).join(", ")],
    ["Agent", agentLink(call.agent)],
    ["Handed from", call.handed_from],
    ["Handed to", call.handed_to],
    ["Transferred to", call.transferred_to],
    ["Language", call.language],
    ["Webhook", call.webhook && delivery(call.webhook)],
    ["Recording", call.recording],
    ["Id", h("code", call.id)],
  ];
  const fields = Object.entries(call.fields ?? {}).map(([name, value]) => [name, JSON.stringify(value)]);
  return h(
    "div.card.facts",
    h("h2", "Details ", outcomeBadges(call)),
    definitions(rows),
    (call.summary || fields.length > 0) && [
      h("h2", "The model's summary"),
      call.summary && h("p", call.summary),
      fields.length > 0 && definitions(fields),
    ],
  );
}

const definitions = (rows) =>
  h(
    "dl",
    rows
      .filter(([, value]) => value)
      .map(([name, value]) => h("div", { "data-key": name }, h("dt", name), h("dd", value))),
  );

function delivery({ delivered_at, due_at, attempts, error }) {
  const state = delivered_at ? "Delivered" : due_at === null ? "Given up" : "Pending";
  return `${state}${attempts ? `, ${plural(attempts, "attempt")}` : ""}${error ? `: ${error}` : ""}`;
}
