// Shows the turns of a call. All text goes in as text, never as HTML.

const log = document.getElementById("conversation");
const said = new Map(); // turn number to the caller's bubble
let lastReply = null;
let following = true; // false while the reader has scrolled back

const follow = () => following && (log.scrollTop = log.scrollHeight);
log.onscroll = () => (following = log.scrollHeight - log.scrollTop - log.clientHeight < 40);
new ResizeObserver(follow).observe(log);

function bubble(kind, label, text) {
  const item = Object.assign(document.createElement("p"), { className: `bubble ${kind}` });
  item.append(Object.assign(document.createElement("b"), { textContent: label }), text);
  document.getElementById("hint")?.remove();
  log.insertBefore(item, kind.includes("waiting") ? null : log.querySelector(".waiting"));
  follow();
  return item;
}

function failure({ failedPreprocessor, failedPostprocessor, failedPrivateEntry, failedSynthesis }) {
  if (failedPreprocessor) return `Guard ${failedPreprocessor} failed. The model was not asked.`;
  if (failedPostprocessor) return `Postprocessor ${failedPostprocessor} failed. The reply was withheld.`;
  if (failedPrivateEntry) return `${failedPrivateEntry} failed.`;
  return failedSynthesis ? "The voice failed." : "The model failed.";
}

function showTranscript({ turn, source, text }) {
  if (source === "typed") {
    // The server may have hidden the text's digits, and may have passed over earlier messages.
    const waiting = [...log.querySelectorAll(".waiting")];
    const same = waiting.findIndex((item) => item.lastChild.textContent === text);
    for (const item of waiting.slice(0, Math.max(same, 0) + 1)) item.remove();
  }
  said.set(turn, bubble("caller", source === "spoken" ? "You" : `You, ${source}`, text));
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

export function showConversation(call) {
  log.querySelectorAll(".bubble").forEach((item) => item.remove());
  said.clear();
  following = true;
  call.on("transcript", showTranscript);
  call.on("reply", (turn) => (lastReply = showReply(turn)));
  call.on("said", ({ text }) => bubble("agent", "Agent", text));
}

// A typed message stays in view until its turn begins. `receipt` tells whether the server took it.
export async function showSending(text, receipt) {
  following = true;
  const item = bubble("caller waiting", "Sending", text);
  const received = await receipt;
  item.firstChild.textContent = received ? "Sent" : "Not sent";
  if (!received) item.className = "bubble caller unsent";
}
