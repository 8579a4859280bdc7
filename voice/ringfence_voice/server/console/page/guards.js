// Which processors each agent runs now, at which versions, and what each has done lately.

import { badge, h, patch, table } from "./dom.js";
import { dateAndTime, number, sum } from "./format.js";
import { getAgents, getCounts } from "./server.js";

const KINDS = { preprocessor: "Preprocessors", postprocessor: "Postprocessors" };
const COLUMNS = ["Name", "Live version", ["If it fails", "wide"], ["Blocks", "number"], ["Failures", "number"]];

export function guardsView() {
  const body = h("div.stack");
  async function update() {
    const [agents, counts] = await Promise.all([getAgents(), getCounts({ since: "1d", every: "day" })]);
    const section = (agent) => {
      const own = counts.filter((row) => row.agent === agent.name);
      return h(
        "div.card.guards",
        h("h2", agent.name),
        Object.keys(KINDS).map((kind) => chain(agent, kind, own)),
      );
    };
    patch(
      body,
      h("p.soft", "In the order in which they run. Blocks and failures are those of the last 24 hours."),
      agents.map(section),
    );
  }
  return { title: "Guards", nodes: [body], update, everyMs: 3000 };
}

function chain(agent, kind, counts) {
  const row = (each) => {
    const count = (verdict) => {
      const total = sum(
        counts
          .filter(({ measure, name }) => measure === `${kind} ${verdict}` && name === each.name)
          .map((found) => found.count),
      );
      return h("td.number", total ? badge(verdict, number(total)) : "0");
    };
    const pushed = each.pushed_at && h("small", `pushed ${dateAndTime(each.pushed_at)}`);
    const newer = each.latest && each.latest !== each.version && h("small", `${each.latest} is pushed and not live`);
    return h(
      "tr",
      { "data-key": each.name },
      h("th", { scope: "row" }, each.name, each.description && h("small", each.description)),
      h(
        "td",
        each.active ? [badge("live", each.version ?? "as written"), pushed, newer] : badge("blocked", "deactivated"),
      ),
      h(
        "td.wide",
        each.required ? "Fails closed" : kind === "preprocessor" ? "Fails closed on calls, skipped on text" : "Skipped",
        h("small", `deadline on a call: ${each.deadline} s`),
      ),
      count("blocked"),
      count("failed"),
    );
  };
  const rows = agent.processors.filter((each) => each.kind === kind).map(row);
  return [
    h("h3", KINDS[kind]),
    rows.length ? table(`${KINDS[kind]} of ${agent.name}`, COLUMNS, rows) : h("p.soft", "None."),
  ];
}
