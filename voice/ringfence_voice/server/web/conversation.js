// Shows the turns of a call. All text goes in as text, never as HTML.

const log = document.getElementById("conversation");
const said = new Map(); // turn number to the caller's bubble
let lastReply = null;
new ResizeObserver(() => (log.scrollTop = log.scrollHeight)).observe(log);

function bubble(kind, label, text) {
  const item = document.createElement("p");
  item.className = `bubble ${kind}`;
  item.append(Object.assign(document.createElement("b"), { textContent: label }), text);
  log.append(item);
  log.scrollTop = log.scrollHeight;
  return item;
}

function failure({ failedPreprocessor, failedPostprocessor, failedPrivateEntry, failedSynthesis }) {
  if (failedPreprocessor) return `Guard ${failedPreprocessor} failed. The model was not asked.`;
  if (failedPostprocessor) return `Postprocessor ${failedPostprocessor} failed. The reply was withheld.`;
  if (failedPrivateEntry) return `${failedPrivateEntry} failed.`;
  return failedSynthesis ? "The voice failed." : "The model failed.";
}

function showReply(turn) {
  if (turn.joined) {
    said.get(turn.turn - 1)?.remove();
    lastReply?.remove();
    said.get(turn.turn).lastChild.textContent = turn.transcript;
  }
  if (turn.outcome === "failed") return bubble("agent failed", failure(turn.metadata), turn.reply);
  if (turn.outcome === "blocked") return bubble("agent blocked", `Blocked by ${turn.blockedBy ?? "a guard"}`, turn.reply);
  return turn.reply ? bubble("agent", "Agent", turn.reply) : null;
}

export function clearConversation() {
  log.replaceChildren();
  said.clear();
}

export function showEvent(event) {
  if (event.type === "transcript") {
    said.set(event.turn, bubble("caller", event.source === "spoken" ? "You" : `You, ${event.source}`, event.text));
  } else if (event.type === "reply") {
    lastReply = showReply(event);
  } else if (event.type === "said") {
    bubble("agent", "Agent", event.text);
  }
}
