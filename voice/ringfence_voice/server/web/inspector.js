// The operator's view: live and recent calls, and a waterfall for each turn.

import { request } from "./client.js";

const REFRESH_MS = 1000;
const list = document.getElementById("calls");
const turnsView = document.getElementById("turns");
let chosen = null;
let shown = {};
let timer = null;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function waterfall({ timings, steps }) {
  const stages = [{ name: "end of speech", verdict: "", start: -timings.pause, duration: timings.pause }];
  stages.push(...steps.map((step) => ({ ...step, name: step.kind === "model" ? "model" : step.name })));
  const audible = timings.wait - timings.pause;
  stages.push({ name: "synthesis", verdict: "", start: audible - timings.synthesis, duration: timings.synthesis });
  const span = timings.pause + Math.max(1, ...stages.map((stage) => stage.start + stage.duration));
  const rows = stages.map(({ name, verdict, start, duration }) => {
    const bar = element("span", "bar");
    bar.style.marginLeft = `${(98 * (start + timings.pause)) / span}%`;
    bar.style.width = `${(98 * duration) / span}%`;
    const cells = [verdict, bar, `${duration.toFixed(1)} ms`].map((content) => element("td", "", content));
    return element("tr", `step-${verdict}`, element("th", "", name), ...cells);
  });
  return element("table", "waterfall", ...rows);
}

function showTurn(turn) {
  const heading = element("h3", `step-${turn.outcome}`, `Turn ${turn.turn}: ${turn.outcome} in ${Math.round(turn.timings.wait)} ms`);
  const words = element("p", "", turn.passed ? `“${turn.passed}”` : "(not passed by the guards)", " → ", turn.reply);
  const metadata = Object.keys(turn.metadata).length ? [element("code", "", JSON.stringify(turn.metadata))] : [];
  return element("article", "", heading, words, ...metadata, waterfall(turn));
}

function showCall(call) {
  const failures = call.failures ? `, ${call.failures} failed` : "";
  const time = new Date(call.started * 1000).toLocaleTimeString();
  return new Option(`${time} · ${call.caller ?? "no number"} · ${call.ended ?? "live"} · ${call.turns} turns${failures}`, call.id);
}

function redraw(name, data, draw) {
  const text = JSON.stringify(data);
  if (shown[name] !== text) draw();
  shown[name] = text;
}

export function inspect(server, credential) {
  stopInspecting();
  const get = async (path) => (await request(new URL(`inspector/${path}`, server), credential)).json();
  async function refresh() {
    const calls = await get("calls");
    const id = calls.some((call) => call.id === chosen) ? chosen : calls[0]?.id;
    redraw("calls", calls, () => list.replaceChildren(...calls.map(showCall)));
    list.value = id;
    const turns = id ? await get(`calls/${encodeURIComponent(id)}`) : [];
    const empty = id ? "No turns yet." : "No calls yet.";
    redraw("turns", [id, turns], () => turnsView.replaceChildren(...(turns.length ? turns.map(showTurn).reverse() : [empty])));
  }
  const tryRefresh = () =>
    refresh().catch((error) => {
      shown = {};
      turnsView.replaceChildren(error.message);
    });
  list.onchange = () => {
    chosen = list.value;
    tryRefresh();
  };
  timer = setInterval(tryRefresh, REFRESH_MS);
  tryRefresh();
}

export function stopInspecting() {
  clearInterval(timer);
}
