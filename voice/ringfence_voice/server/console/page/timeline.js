// What was said on a call, with each turn's steps as a waterfall and why any failed.

import { badge, h, table } from "./dom.js";
import { milliseconds, minutesAndSeconds } from "./format.js";

const CAUSES = {
  failedPreprocessor: "A guard",
  failedPostprocessor: "A required postprocessor",
  failedModel: "The model",
  failedPrivateEntry: "The private entry's handler",
  failedSynthesis: "The voice",
  failedRecognition: "The recognizer",
};

export function timeline(call) {
  const item = (key, at, content) =>
    h("li", { "data-key": key }, h("span.at", minutesAndSeconds(at - call.started_at)), content);
  const views = {
    turn,
    hook,
    said: (entry) => speech("Agent", entry.assistant),
    note: (entry) => h("p.event", entry.text),
  };
  return h(
    "div",
    h("h2.unseen", "The call as it went"),
    h(
      "ol.timeline",
      gathered(call.timeline).map((entry) =>
        item(entry.id ?? `${entry.type} ${entry.at}`, entry.at, views[entry.type](entry)),
      ),
      call.ended_at
        ? item("end", call.ended_at, h("p.event", `Ended${call.reason ? `: ${call.reason}` : ""}`))
        : h("li", h("span.at"), h("p.event", badge("live"), " A turn appears once its reply has been heard.")),
    ),
  );
}

/** Sentences in a row become one entry. A turn that the caller went on from is shown as part of the next. */
function gathered(entries) {
  const result = [];
  let [number, begun] = [0, []];
  for (const entry of entries) {
    const last = result.at(-1);
    if (entry.type === "said" && last?.type === "said") last.assistant += ` ${entry.assistant}`;
    else if (entry.type !== "turn") result.push({ ...entry });
    else if (entry.superseded) begun.push(entry);
    else {
      result.push({ ...entry, number: ++number, earlier: begun });
      begun = [];
    }
  }
  return result;
}

const speech = (who, words, missing) =>
  h("p.speech", h("b", who), words ? h("span", { dir: "auto" }, words) : h("i.soft", missing));

function hook(entry) {
  const line = h("p.event", h("code", entry.name), " ", badge(entry.verdict), ` in ${milliseconds(entry.duration)}`);
  return h("div", line, entry.error && failure(entry));
}

function turn(entry) {
  const wait = entry.outcome !== "interrupted" && entry.timings?.wait;
  const notes = [entry.source, entry.joined && "joined across a pause", wait > 0 && `waited ${milliseconds(wait)}`];
  const failed = [...entry.earlier, entry].flatMap(({ steps }) => steps.filter((step) => step.verdict === "failed"));
  const isPrivate = entry.steps.some((step) => step.kind === "private entry");
  return h(
    "article.card",
    { "data-tone": entry.outcome },
    h(
      "div.head",
      h("h3", `Turn ${entry.number}`),
      badge(entry.outcome),
      h("span.soft", notes.filter(Boolean).join(" · ")),
    ),
    speech("Caller", entry.user, isPrivate ? "A private entry, which is never kept." : "These words were not kept."),
    speech("Agent", entry.assistant, whyNoReply(entry, isPrivate)),
    failed.map(failure),
    entry.steps.length > 0 && waterfall(entry),
  );
}

function whyNoReply({ outcome, blocked_by, causes }, isPrivate) {
  if (outcome === "blocked") return `Blocked${blocked_by ? ` by ${blocked_by}` : ""}. A block's response is not kept.`;
  if (outcome === "failed")
    return `${CAUSES[Object.keys(causes ?? {})[0]] ?? "The turn"} failed. The apology is not kept.`;
  return isPrivate ? "Its answer is not kept either." : "None of a reply was heard.";
}

function failure({ name, error }) {
  const [reason, ...trace] = (error ?? "no reason was kept").split("\n");
  const line = [h("b", name), ` failed: ${reason}`];
  return trace.length
    ? h("details.failure", { open: true }, h("summary", line), h("pre", trace.join("\n")))
    : h("p.failure", line);
}

/** From the end of the caller's speech. Steps are timed from the turn's start, which is when the pause has passed. */
function waterfall({ number, steps, timings }) {
  const { pause = 0, synthesis = 0, wait = 0 } = timings ?? {};
  const stages = [];
  if (pause) stages.push({ name: "end of speech", start: 0, duration: pause });
  let end = pause;
  for (const step of steps) {
    stages.push({ ...step, start: step.start === null ? end : pause + step.start }); // format 0001 kept no starts
    end = stages.at(-1).start + step.duration;
  }
  if (synthesis) stages.push({ name: "first audio", start: wait - synthesis, duration: synthesis });
  const span = Math.max(1, ...stages.map(({ start, duration }) => start + duration));
  const row = ({ kind, name, version, verdict, start, duration }) => {
    const about = kind?.endsWith("processor")
      ? [kind === "postprocessor" && kind, version ?? "as written"]
      : [kind !== name && kind];
    const bar = h("i", { style: `margin-left:${(99 * start) / span}%;width:${(99 * duration) / span}%` });
    return h(
      "tr",
      { "data-tone": verdict ?? "stage" },
      h("th", { scope: "row" }, name, " ", h("small", about.filter(Boolean).join(", "))),
      h("td.verdict", verdict),
      h("td.bar", bar, h("span.unseen", `from ${milliseconds(start)}`)),
      h("td.number", milliseconds(duration)),
    );
  };
  return h(
    "div.waterfall",
    table(`The steps of turn ${number}`, ["Step", "Verdict", "When", ["Took", "number"]], stages.map(row)),
  );
}
