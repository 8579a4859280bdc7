// A stacked bar chart, with a legend of totals, and its numbers as a table for those who cannot see it.

import { h, table } from "./dom.js";
import { number, sum } from "./format.js";

/**
 * `periods` are `{label, name, link}`, and `series` are `{name, color, values}` with a value for each period.
 */
export function chart({ title, empty, periods, series }) {
  const shown = series.filter((each) => sum(each.values));
  const totals = periods.map((_, index) => sum(shown.map((each) => each.values[index])));
  const body = shown.length
    ? [plot(periods, shown, totals), legend(shown), numbers(title, periods, shown, totals)]
    : h("p.empty", empty);
  return h("section.card.chart", { "aria-label": title }, h("h2", title), body);
}

/** The least round, even number that is not below `most`. */
function topOfScale(most) {
  const unit = 10 ** Math.floor(Math.log10(most));
  return [1, 2, 3, 4, 6, 8, 10].map((each) => each * unit).find((top) => top >= most && top % 2 === 0);
}

function plot(periods, series, totals) {
  const top = topOfScale(Math.max(...totals));
  const column = (period, index) => {
    const present = series.filter((each) => each.values[index]);
    const tip = [period.name, ...present.map((each) => `${each.name}: ${number(each.values[index])}`)].join("\n");
    const piece = ({ color, values }) =>
      h("i", { style: `height:${(100 * values[index]) / top}%;background:var(--${color})` });
    return h("a", { href: period.link, title: tip, tabindex: -1 }, present.map(piece));
  };
  const labelled = [0, Math.floor(periods.length / 2), periods.length - 1];
  return h(
    "div.plot",
    { "aria-hidden": "true" },
    h(
      "div.scale",
      [top, top / 2, 0].map((value) => h("span", number(value))),
    ),
    h("div.bars", periods.map(column)),
    h(
      "div.times",
      labelled.map((index) => h("span", periods[index].label)),
    ),
  );
}

function legend(series) {
  const entry = ({ name, color, values }) =>
    h("li", h("i", { style: `background:var(--${color})` }), `${name} `, h("b", number(sum(values))));
  return h("ul.legend", series.map(entry));
}

function numbers(title, periods, series, totals) {
  const row = ({ name, link }, index) =>
    totals[index] > 0 &&
    h(
      "tr",
      { "data-key": name },
      h("th", { scope: "row" }, h("a", { href: link }, name)),
      series.map((each) => h("td.number", number(each.values[index]))),
    );
  const columns = ["From", ...series.map((each) => [each.name, "number"])];
  return h("details", h("summary", "As a table"), h("div.scrolls", table(title, columns, periods.map(row))));
}
