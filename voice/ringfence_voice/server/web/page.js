import { placeCall, readConfig } from "./client.js";
import { clearConversation, showEvent } from "./conversation.js";
import { inspect, stopInspecting } from "./inspector.js";

const $ = (id) => document.getElementById(id);
const server = new URL(".", location.href);
const STATES = { listening: "Listening", thinking: "Thinking", speaking: "Speaking", private: "Enter the digits on the keypad" };

// A token in the fragment reaches no server log. Take it out of the address bar too.
let credential = new URLSearchParams(location.hash.slice(1)).get("token") ?? "";
history.replaceState(null, "", location.pathname);
let call = null;
let microphone = null;

function showProblem(text) {
  $("problem").textContent = text;
  $("problem").hidden = !text;
}

function showKeypad(open) {
  $("keypad").hidden = !open;
  $("keys").setAttribute("aria-expanded", open);
}

function showInCall(inCall) {
  const hadFocus = [$("call"), $("hang-up"), document.body].includes(document.activeElement);
  $("call").hidden = inCall;
  $("hang-up").hidden = !inCall;
  $("call").disabled = false;
  if (hadFocus) $(inCall ? "hang-up" : "call").focus();
}

function finish(status) {
  microphone?.getTracks().forEach((track) => track.stop());
  call = microphone = null;
  for (const id of ["text", "send", "keys", "mute"]) $(id).disabled = true;
  $("mute").setAttribute("aria-pressed", false);
  $("status").textContent = status;
  showKeypad(false);
  showInCall(false);
}

function onEvent(event) {
  showEvent(event);
  if (event.type === "connected") {
    for (const id of ["text", "send", "keys"]) $(id).disabled = false;
    $("mute").disabled = !microphone;
    if ($("outage").checked) $("outage").onchange();
  } else if (event.type === "state") {
    $("status").textContent = STATES[event.state];
    if (event.state === "private") showKeypad(true);
  } else if (event.type === "error") {
    showProblem(event.message);
  } else if (event.type === "ended") {
    finish(event.reason === "caller hung up" ? "Call ended" : `Call ended: ${event.reason}`);
  }
}

function showLevel(stream) {
  const context = new AudioContext();
  const analyser = context.createAnalyser();
  const samples = new Float32Array(analyser.fftSize);
  context.createMediaStreamSource(stream).connect(analyser);
  const timer = setInterval(() => {
    analyser.getFloatTimeDomainData(samples);
    const decibels = 20 * Math.log10(Math.hypot(...samples) / Math.sqrt(samples.length) + 1e-6);
    $("level").value = stream.active ? 1 + decibels / 60 : 0;
    if (!stream.active) {
      clearInterval(timer);
      context.close();
    }
  }, 60);
}

async function openMicrophone() {
  try {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true } });
    showLevel(stream);
    return stream;
  } catch (error) {
    const cause = navigator.mediaDevices ? error.message : "browsers allow it only on HTTPS or localhost";
    showProblem(`No microphone (${cause}). You can still listen and type.`);
    return null;
  }
}

async function loadConfig() {
  const config = await readConfig(server, credential);
  $("name").textContent = config.name;
  document.title = `${config.name} · Ringfence`;
  $("sign-in").hidden = true;
  $("switch").hidden = !config.demo;
  $("inspect").hidden = !config.operator;
  return config;
}

function showRefusal(error) {
  showProblem(error.message);
  $("sign-in").hidden = error.status !== 401;
  if (error.status === 401) $("credential").focus();
}

async function start() {
  showProblem("");
  $("call").disabled = true;
  $("status").textContent = "Connecting";
  try {
    const { iceServers } = await loadConfig();
    microphone = await openMicrophone();
    clearConversation();
    call = await placeCall({ server, credential, iceServers, microphone, speaker: $("voice"), onEvent });
    showInCall(true);
  } catch (error) {
    finish("Not connected");
    showRefusal(error);
  }
}

$("call").onclick = start;
$("hang-up").onclick = () => call?.hangUp();
$("keys").onclick = () => showKeypad($("keypad").hidden);
$("mute").onclick = () => {
  const [track] = microphone.getAudioTracks();
  track.enabled = !track.enabled;
  $("mute").setAttribute("aria-pressed", !track.enabled);
};
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  credential = $("credential").value.trim();
  showProblem("");
  loadConfig().catch(showRefusal);
};
$("outage").onchange = () => call?.send({ type: "outage", on: $("outage").checked });
$("inspect").onclick = () => {
  const open = $("inspector").hidden;
  $("inspector").hidden = !open;
  $("inspect").setAttribute("aria-expanded", open);
  if (!open) return stopInspecting();
  inspect(server, credential);
  $("inspector").scrollIntoView();
};
$("typing").onsubmit = (event) => {
  event.preventDefault();
  if ($("text").value.trim()) call?.type($("text").value);
  $("text").value = "";
};
for (const key of "123456789*0#") {
  $("keypad").append(Object.assign(document.createElement("button"), { textContent: key, onclick: () => call?.press(key) }));
}
addEventListener("pagehide", () => call?.hangUp());
loadConfig().catch(showRefusal);
