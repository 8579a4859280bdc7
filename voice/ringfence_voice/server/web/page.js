// The call page. Events change `view`, and `render` makes the controls agree with it.

import { Call, readConfig } from "./client.js";
import { showConversation, showSending } from "./conversation.js";
import { attachKeypad, conceal, takeKeystroke } from "./keypad.js";
import { showLevel } from "./level.js";

const PROMPT_AFTER_MS = 1500;
const STATES = {
  connecting: "Connecting",
  reconnecting: "Reconnecting",
  listening: "Listening",
  thinking: "Thinking",
  speaking: "Speaking",
  private: "Enter the digits on the keypad",
};
const ENDINGS = {
  "caller hung up": "Call ended",
  "not connected": "Not connected",
  idle: "Call ended: nothing was heard",
};
const NO_MICROPHONE = {
  NotAllowedError: "To speak, allow it in the browser's settings for this site, and call again.",
  NotFoundError: "To speak, plug one in, and call again.",
  NotReadableError: "To speak, close the program that is using it, and call again.",
  SecurityError: "Browsers allow one only on HTTPS or localhost.",
};

const $ = (id) => document.getElementById(id);
const server = new URL(".", location.href);
let token = "";
let call = null; // null between calls
let view = { status: "Ready to call" };

function update(changes) {
  view = { ...view, ...changes };
  render();
}

function statusInCall(state) {
  if (view.isAsking) return "Waiting for the microphone";
  if (!call.muted) return STATES[state];
  return state === "listening" ? "Muted" : `${STATES[state]} (muted)`;
}

function render() {
  const state = !call ? "idle" : view.isCutOff ? "reconnecting" : view.state;
  const notice = view.isCutOff
    ? "The server is not answering. Trying again; what you send is kept."
    : view.isAsking
      ? "Your browser is asking for the microphone. Allow it, to speak."
      : (view.error ?? view.warning ?? "");
  document.querySelector("main").dataset.state = state;
  setText($("status"), call ? statusInCall(state) : view.status);
  $("notice").hidden = !notice;
  $("notice").classList.toggle("failed", notice === view.error);
  setText($("problem"), notice);
  $("no-microphone").hidden = !view.isAsking;
  setText($("call").querySelector("span"), !call ? "Call" : view.connectedAt ? "Hang up" : "Cancel");
  setText($("mute").querySelector("span"), call?.muted ? "Unmute" : "Mute");
  $("mute").classList.toggle("on", Boolean(call?.muted));
  $("mute").disabled = !(call && view.hasMicrophone);
  $("keys").disabled = !(call && view.connectedAt);
  $("send").disabled = !call;
  $("text").disabled = !call && !$("text").value;
}

// A screen reader would say the same words again.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function showClock() {
  const seconds = Math.floor((Date.now() - view.connectedAt) / 1000);
  const time = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  setText($("clock"), call && view.connectedAt ? time : "");
}

// On a touch screen, focus in the box would raise a keyboard over the call.
function focusText() {
  $(matchMedia("(pointer: coarse)").matches ? "conversation" : "text").focus();
}

function showRefusal(error) {
  const wantsKey = ["needs-key", "wrong-key"].includes(error.code);
  $("sign-in").hidden = !wantsKey;
  update({ error: error.message });
  if (wantsKey) $("credential").select();
}

async function signIn(credential) {
  token = credential;
  try {
    const config = await readConfig({ server, token });
    $("name").textContent = config.name;
    document.title = `${config.name} · Ringfence`;
    $("switch").hidden = !config.demo;
    $("console").hidden = !config.operator;
    if ($("sign-in").contains(document.activeElement)) $("call").focus();
    $("sign-in").hidden = true;
    update({ error: null });
  } catch (error) {
    if (token === credential) showRefusal(error);
  }
}

// A token in the fragment reaches no server log. Take it out of the address bar too.
function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) history.replaceState(null, "", location.pathname + location.search);
  signIn(given ?? token);
}

function start(microphone = true) {
  const mine = (call = new Call({ server, token, microphone, speaker: $("voice") }));
  const asking = setTimeout(async () => {
    const permission = await navigator.permissions?.query({ name: "microphone" }).catch(() => null);
    const isOpen = view.hasMicrophone !== undefined || mine.ended;
    if (!isOpen && permission?.state !== "granted") update({ isAsking: true });
  }, PROMPT_AFTER_MS);
  const clock = setInterval(showClock, 250);
  showConversation(call);
  attachKeypad(call, focusText);
  call.on("microphone", ({ stream, error }) => {
    if (stream) showLevel(stream, $("level"));
    const warning = error && `No microphone. You can still listen and type. ${NO_MICROPHONE[error.name] ?? ""}`;
    update({ isAsking: false, hasMicrophone: Boolean(stream), warning });
  });
  call.on("connected", () => update({ connectedAt: Date.now() }));
  call.on("state", ({ state }) => update({ state }));
  call.on("reconnecting", () => update({ isCutOff: true }));
  call.on("reconnected", () => update({ isCutOff: false }));
  call.on("error", ({ message }) => update({ error: `The server refused that: ${message}.` }));
  call.on("ended", (ending) => {
    clearTimeout(asking);
    clearInterval(clock);
    finish(ending);
  });
  if ($("outage").checked) sendOutage();
  view = { state: "connecting" };
  render();
  focusText();
  call.connect();
}

function finish({ reason, error }) {
  const wasTyping = document.activeElement === $("text");
  call = null;
  if (!error) $("text").value = "";
  view = { status: ENDINGS[reason] ?? `Call ended: ${reason}`, isBroken: Boolean(error) };
  render();
  showClock();
  // Somebody who is still typing would press the button with their next space.
  $(wasTyping ? "conversation" : "call").focus();
  if (error) showRefusal(error);
}

async function sendText() {
  const text = $("text").value.trim();
  if (!call || !text) return;
  $("text").value = "";
  const [shown, receipt] = [conceal(text), call.type(text)];
  showSending(shown, receipt);
  if (!(await receipt) && view.isBroken && shown === text) {
    $("text").value = `${$("text").value} ${text}`.trim(); // for the next call
    render();
  }
}

function sendOutage() {
  call?.send({ type: "outage", on: $("outage").checked });
}

$("call").onclick = ({ detail: clicks }) => {
  if (clicks > 1) return; // the second half of a double click would undo the first
  if (call) call.hangUp();
  else start();
};
$("no-microphone").onclick = () => {
  const draft = $("text").value;
  call.hangUp();
  $("text").value = draft;
  start(false);
};
$("mute").onclick = () => {
  call.muted = !call.muted;
  render();
};
$("outage").onchange = sendOutage;
$("text").oninput = () => call?.typing();
$("typing").onsubmit = (event) => {
  event.preventDefault();
  sendText();
};
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn($("credential").value.trim());
};
addEventListener("keydown", (event) => {
  const isInField = event.target.matches("#text, #credential");
  if (!call || isInField || event.ctrlKey || event.metaKey || event.altKey) return;
  if (takeKeystroke(event)) event.preventDefault();
  else if (/^\S$/u.test(event.key)) $("text").focus(); // words go into the box, wherever the focus was
});
addEventListener("hashchange", readFragment);
addEventListener("pagehide", () => call?.hangUp());
readFragment();
