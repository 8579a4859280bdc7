// How the line is doing: totals, and charts over time.

import { callTable } from "./calls.js";
import { chart } from "./chart.js";
import { h, patch, select } from "./dom.js";
import { day, hourAndMinute, inWords, linkTo, milliseconds, now, number, plural, sum } from "./format.js";
import { getCalls, getCounts } from "./server.js";

const RANGES = new Map([
  ["6h", { name: "Last 6 hours", every: "15m", seconds: 900, count: 24 }],
  ["24h", { name: "Last 24 hours", every: "hour", seconds: 3600, count: 24 }],
  ["7d", { name: "Last 7 days", every: "day", seconds: 86400, count: 7 }],
  ["30d", { name: "Last 30 days", every: "day", seconds: 86400, count: 30 }],
]);
const OUTCOMES = { answered: "green", machine: "violet", busy: "amber", no_answer: "grey", failed: "red" };
const WAITS = [
  [0, 500, "green"],
  [500, 1000, "blue"],
  [1000, 2000, "amber"],
  [2000, Infinity, "red"],
];
const BLOCK_COLORS = ["amber", "blue", "violet", "green", "grey"];
const FAILURE_COLORS = ["red", "violet", "blue", "amber", "grey"];
const MOST_LIVE = 1000;

export function overview({ values: { range: chosen, agent }, agents }) {
  const rangeName = RANGES.has(chosen) ? chosen : "24h";
  const range = RANGES.get(rangeName);
  const form = h(
    "form.choices",
    select(
      "Period",
      "range",
      rangeName,
      [...RANGES].map(([value, { name }]) => [value, name]),
    ),
    agents.length > 1 && select("Agent", "agent", agent, [["", "All"], ...agents.map((name) => [name, name])]),
  );
  form.onchange = () => (location.hash = linkTo("overview", Object.fromEntries(new FormData(form))));
  const body = h("div.stack");

  async function update() {
    const starts = periodStarts(range);
    const span = { agent, since: starts[0] };
    const [counts, live, failed] = await Promise.all([
      getCounts({ ...span, every: range.every }),
      getCalls({ agent, live: true, limit: MOST_LIVE }),
      getCalls({ ...span, failed: true, limit: 5 }),
    ]);
    const heading = h("h2", "Latest calls with a failure");
    patch(
      body,
      tiles(counts, live.length, span),
      charts(counts, starts, range, agent),
      failed.length > 0 && h("section.card", heading, callTable("Calls with a failure", failed, agents)),
    );
  }
  return { title: "Overview", nodes: [form, body], update, everyMs: range.count > 24 ? 30_000 : 5000 };
}

/** Periods begin on the reader's own hours and days, and the last one is still going on. */
function periodStarts({ seconds, count }) {
  const offset = new Date().getTimezoneOffset() * 60;
  const last = Math.floor((now() - offset) / seconds) * seconds + offset;
  return Array.from({ length: count }, (_, index) => last - (count - 1 - index) * seconds);
}

const total = (rows) => sum(rows.map((row) => row.count));
const measured = (counts, measure, name) =>
  counts.filter((row) => row.measure === measure && (!name || row.name === name));
const boundOf = (row) => (row.name === "more" ? Infinity : Number(row.name));

/** The store counts waits in bands, so this is the band's upper end. */
function waitOf(share, waits) {
  const bounds = [...new Set(waits.map(boundOf))].sort((a, b) => a - b);
  const bound = bounds.find((most) => total(waits.filter((row) => boundOf(row) <= most)) >= share * total(waits));
  return bound === Infinity ? "over 10 s" : `≤ ${milliseconds(bound)}`;
}

function tiles(counts, live, span) {
  const [waits, turns] = [measured(counts, "wait"), total(measured(counts, "turns"))];
  const tile = (name, value, note, href, tone) =>
    h(
      "li",
      h(
        href ? "a.card" : "div.card",
        { href, "data-tone": tone },
        h("span", name),
        h("b", value),
        h("span.soft", note),
      ),
    );
  const turnsTile = (name, outcome) => {
    const count = total(measured(counts, "turns", outcome));
    const share = turns ? `${Number(((100 * count) / turns).toPrecision(2))}% of turns` : "no turns";
    return tile(name, number(count), share, linkTo("calls", { ...span, [outcome]: true }), count > 0 && outcome);
  };
  return h(
    "ul.tiles",
    tile("Calls", number(total(measured(counts, "calls"))), plural(turns, "turn"), linkTo("calls", span)),
    tile(
      "Live now",
      number(live) + (live < MOST_LIVE ? "" : "+"),
      live === 1 ? "call" : "calls",
      linkTo("calls", { agent: span.agent, live: true }),
    ),
    waits.length
      ? tile("Median wait", waitOf(0.5, waits), `95%: ${waitOf(0.95, waits)}`)
      : tile("Median wait", "–", "no replies"),
    turnsTile("Blocked turns", "blocked"),
    turnsTile("Failed turns", "failed"),
  );
}

function charts(counts, starts, { seconds, every }, agent) {
  const periods = (filter) =>
    starts.map((since) => {
      const link = linkTo("calls", { agent, since, until: since + seconds, ...filter });
      const date = day(every === "day" ? since + seconds / 2 : since); // by noon, in case the clocks have changed
      return every === "day"
        ? { link, label: date, name: date }
        : { link, label: hourAndMinute(since), name: `${date}, ${hourAndMinute(since)}` };
    });
  const series = (name, color, rows) => ({
    name,
    color,
    values: starts.map((at) => total(rows.filter((row) => row.at === at))),
  });

  const outcomes = Object.entries(OUTCOMES).map(([name, color]) =>
    series(inWords(name), color, measured(counts, "calls", name)),
  );
  const waits = WAITS.map(([above, most, color]) => {
    const rows = measured(counts, "wait").filter((row) => above < boundOf(row) && boundOf(row) <= most);
    return series(most === Infinity ? `over ${milliseconds(above)}` : `up to ${milliseconds(most)}`, color, rows);
  });
  const steps = (verdict, colors) =>
    byStep(counts, verdict, colors.length).map(([name, rows], index) => series(name, colors[index], rows));
  return h(
    "div.charts",
    chart({ title: "Calls", empty: "No calls in this period.", periods: periods(), series: outcomes }),
    chart({
      title: "Replies, by how long the caller waited",
      empty: "No replies in this period.",
      periods: periods(),
      series: waits,
    }),
    chart({
      title: "Blocks by guard",
      empty: "Nothing was blocked.",
      periods: periods({ blocked: true }),
      series: steps("blocked", BLOCK_COLORS),
    }),
    chart({
      title: "Failures by step",
      empty: "Nothing failed.",
      periods: periods({ failed: true }),
      series: steps("failed", FAILURE_COLORS),
    }),
  );
}

/** `[name, rows]` for at most `limit` steps, the commonest first, with the rest together as the last. */
function byStep(counts, verdict, limit) {
  const rowsOf = new Map();
  for (const row of counts.filter(({ measure }) => measure.endsWith(` ${verdict}`))) {
    const kind = row.measure.slice(0, -verdict.length - 1);
    const name = ["preprocessor", row.name].includes(kind) ? row.name : `${row.name} (${kind})`;
    rowsOf.set(name, [...(rowsOf.get(name) ?? []), row]);
  }
  const steps = [...rowsOf].sort((a, b) => total(b[1]) - total(a[1]));
  return steps.length <= limit
    ? steps
    : [...steps.slice(0, limit - 1), ["others", steps.slice(limit - 1).flatMap(([, rows]) => rows)]];
}
