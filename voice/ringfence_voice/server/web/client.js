// A WebRTC call to a Ringfence server. It imports nothing and knows no page, so any site can use it.
// client.d.ts is made from this file: see tests/test_web_client.py.

const GATHER_MS = 2000;
const ANSWER_WITHIN_MS = 12_000;
const CONNECT_WITHIN_MS = 15_000;
const LOOK_EVERY_MS = 500;
const QUIET_LOOKS = 4;
const LAST_WORDS_MS = 400;
const TYPING_EVERY_MS = 500;

const PROBLEMS = {
  "wrong-key": "That is the wrong key, or a token that has been used or has expired.",
  unreachable: "The server cannot be reached. Check your connection, and try again.",
  "no-route": "The server answered, but no sound could get through. Try another network, or tell the site's owner.",
  lost: "The connection was lost. Check your network, and call again.",
};

/**
 * @typedef {"needs-key" | "wrong-key" | "busy" | "refused" | "unreachable" | "no-route" | "lost"} Problem
 * @typedef {"listening" | "thinking" | "speaking" | "private"} State
 * @typedef {{ name: string, iceServers: RTCIceServer[], demo: boolean, operator: boolean }} Config
 */

/**
 * @typedef {object} Options
 * @property {string | URL} [server] The agent's address. By default, the one that served this module.
 * @property {string | (() => string | Promise<string>)} [token] A call token, or a function that gets one.
 * @property {boolean | MediaStream} [microphone] By default the browser is asked. `false` is to listen and type only.
 * @property {HTMLAudioElement} [speaker] Plays the agent's voice. By default, one is made.
 */

/**
 * @typedef {object} Events
 * @property {{ stream: MediaStream | null, error?: Error }} microphone The browser has given it, or will not.
 * @property {{}} connected
 * @property {{}} reconnecting Nothing has come from the server for two seconds.
 * @property {{}} reconnected
 * @property {{ state: State }} state
 * @property {{ turn: number, text: string, source: string }} transcript
 * @property {{
 *   turn: number, transcript: string, reply: string, outcome: "answered" | "blocked" | "failed" | "interrupted",
 *   blockedBy: string | null, joined: boolean, metadata: Record<string, unknown>, timings: Record<string, number>,
 * }} reply
 * @property {{ text: string }} said The greeting, or other speech that is no reply.
 * @property {{}} interrupted
 * @property {{ message: string }} error The server refused a message.
 * @property {{ reason: string, error?: CallError }} ended Comes once, and last.
 */

/** Its message says what happened and what to do, in words fit for a caller. */
export class CallError extends Error {
  /** @param {Problem} code @param {string} [message] */
  constructor(code, message) {
    super(message ?? /** @type {Record<string, string>} */ (PROBLEMS)[code]);
    this.name = "CallError";
    this.code = code;
  }
}

/**
 * The agent's name, and the STUN and TURN servers. It does not spend the token.
 * @param {{ server?: string | URL, token?: string }} [options]
 * @returns {Promise<Config>}
 */
export async function readConfig({ server, token } = {}) {
  return (await request(server, "webrtc/config", token)).json();
}

/** One call. Add listeners with `on`, and then `connect`. */
export class Call {
  #options;
  #events = new EventTarget();
  #over = new AbortController();
  #muted = false;
  #sent = 0;
  #typingAt = -Infinity;
  /** @type {Promise<boolean> | null} */ #connecting = null;
  /** @type {MediaStream | null} */ #microphone = null;
  /** @type {RTCDataChannel | null} */ #channel = null;
  /** @type {Map<number, { data: string, settle: (received: boolean) => void }>} */ #unconfirmed = new Map();

  /** @param {Options} [options] */
  constructor(options = {}) {
    this.#options = options;
  }

  /**
   * @template {keyof Events} Type
   * @param {Type} type
   * @param {(event: Events[Type]) => void} listener
   */
  on(type, listener) {
    this.#events.addEventListener(type, (event) => listener(/** @type {CustomEvent} */ (event).detail));
    return this;
  }

  /**
   * True once connected. False if the call ended first: the `ended` event says why.
   * @returns {Promise<boolean>}
   */
  connect() {
    this.#connecting ??= new Promise((resolve) => {
      this.on("connected", () => resolve(true)).on("ended", () => resolve(false));
      if (this.ended) return resolve(false);
      this.#dial().catch((error) => this.#fail(error instanceof CallError ? error : new CallError("refused", error.message)));
    });
    return this.#connecting;
  }

  /** Ends the call, or gives up connecting. */
  hangUp() {
    this.#end("caller hung up");
  }

  get ended() {
    return this.#over.signal.aborted;
  }

  get muted() {
    return this.#muted;
  }

  set muted(muted) {
    this.#muted = muted;
    for (const track of this.#microphone?.getAudioTracks() ?? []) track.enabled = !muted;
  }

  /** Takes a turn in writing. @param {string} text */
  type(text) {
    return this.send({ type: "text", text });
  }

  /** Call it as the caller types, so that they are not taken for gone. */
  typing() {
    if (performance.now() - this.#typingAt < TYPING_EVERY_MS || this.#channel?.readyState !== "open") return;
    this.#typingAt = performance.now();
    this.#channel.send(JSON.stringify({ type: "typing" }));
  }

  /** Presses a key of the keypad: 0 to 9, `*` or `#`. @param {string} key */
  press(key) {
    return this.send({ type: "key", key });
  }

  /** Takes back the last key, unless its entry has already become a turn. */
  erase() {
    return this.send({ type: "erase" });
  }

  /**
   * A message waits for the connection. True once the server has taken it; false if it refused, or the call ended.
   * @param {{ type: string, [field: string]: unknown }} message
   * @returns {Promise<boolean>}
   */
  send(message) {
    return new Promise((settle) => {
      if (this.ended) return settle(false);
      const data = JSON.stringify({ ...message, id: ++this.#sent });
      if (this.#channel?.readyState === "open") this.#channel.send(data);
      this.#unconfirmed.set(this.#sent, { data, settle });
    });
  }

  async #dial() {
    const { server, token: source } = this.#options;
    const getToken = async () => (typeof source === "function" ? source() : source);
    // A fixed token is tried before the caller is asked for anything. A fresh one must not expire behind the prompt.
    const early = typeof source === "function" ? null : await readConfig({ server, token: source });
    if (!this.ended) await this.#openMicrophone();
    if (this.ended) return;
    const token = await getToken();
    const { iceServers } = early ?? (await readConfig({ server, token }));
    if (this.ended) return;

    const peer = this.#makePeer(iceServers);
    await peer.setLocalDescription();
    await new Promise((resolve) => {
      peer.onicegatheringstatechange = () => peer.iceGatheringState === "complete" && resolve(null);
      // Without STUN or TURN, the server learns our address from our own connectivity checks.
      setTimeout(resolve, iceServers.length ? GATHER_MS : 100);
    });
    if (this.ended) return;
    const offer = { method: "POST", headers: { "Content-Type": "application/sdp" }, body: peer.localDescription?.sdp };
    const response = await request(server, "webrtc", token, offer);
    const address = urlOf(server, `webrtc/${response.headers.get("Location")?.split("/").pop()}`);
    this.#atEnd((by) => {
      if (by === "client") fetch(address, { method: "DELETE", keepalive: true }).catch(() => {});
    });
    await peer.setRemoteDescription({ type: "answer", sdp: await response.text() });
    setTimeout(() => this.#channel || this.#fail(new CallError("no-route")), CONNECT_WITHIN_MS);
  }

  async #openMicrophone() {
    const { microphone = true } = this.#options;
    if (microphone !== true) {
      this.#microphone = microphone || null;
    } else {
      try {
        if (!navigator.mediaDevices) throw new DOMException("It needs HTTPS or localhost.", "SecurityError");
        const stream = await navigator.mediaDevices.getUserMedia({ audio: { echoCancellation: true } });
        this.#atEnd(() => stream.getTracks().forEach((track) => track.stop()));
        this.#microphone = stream;
      } catch (error) {
        return this.#emit("microphone", { stream: null, error });
      }
    }
    this.muted = this.#muted;
    this.#emit("microphone", { stream: this.#microphone });
  }

  /** @param {RTCIceServer[]} iceServers */
  #makePeer(iceServers) {
    const peer = new RTCPeerConnection({ iceServers, bundlePolicy: "max-bundle" });
    const speaker = this.#options.speaker ?? new Audio();
    const broken = () => this.#fail(new CallError(this.#channel ? "lost" : "no-route"));
    // When the agent hangs up, its last words are still in the jitter buffer.
    this.#atEnd((by) => setTimeout(() => peer.close(), by === "server" ? LAST_WORDS_MS : 0));
    peer.addTransceiver(this.#microphone?.getAudioTracks()[0] ?? "audio", { direction: "sendrecv" });
    peer.ontrack = ({ track }) => Object.assign(speaker, { autoplay: true, srcObject: new MediaStream([track]) });
    peer.onconnectionstatechange = () => peer.connectionState === "failed" && broken();

    const channel = peer.createDataChannel("ringfence");
    channel.onclose = broken;
    channel.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    channel.onopen = () => {
      this.#channel = channel;
      for (const { data } of this.#unconfirmed.values()) channel.send(data);
      this.#watch(peer);
      this.#emit("connected", {});
    };
    return peer;
  }

  /** The server sends audio without a break, so a gap shows long before ICE gives up. @param {RTCPeerConnection} peer */
  async #watch(peer) {
    for (let last = -1, quiet = 0; !this.ended; ) {
      let packets = 0;
      (await peer.getStats()).forEach((each) => (packets += each.type === "inbound-rtp" ? each.packetsReceived : 0));
      if (packets !== last && quiet >= QUIET_LOOKS) this.#emit("reconnected", {});
      [quiet, last] = [packets === last ? quiet + 1 : 0, packets];
      if (quiet === QUIET_LOOKS) this.#emit("reconnecting", {});
      await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY_MS));
    }
  }

  /** @param {{ type: string, id: number, reason: string }} message */
  #receive({ type, id, ...fields }) {
    this.#unconfirmed.get(id)?.settle(type === "received");
    this.#unconfirmed.delete(id);
    if (type === "ended") this.#end(fields.reason, "server");
    else if (type !== "received") this.#emit(type, fields);
  }

  /** @param {string} type @param {object} detail */
  #emit(type, detail) {
    if (!this.ended || type === "ended") this.#events.dispatchEvent(new CustomEvent(type, { detail }));
  }

  /** Runs at once if the call has already ended. @param {(by: "server" | "client") => void} tidy */
  #atEnd(tidy) {
    const { signal } = this.#over;
    if (signal.aborted) tidy(signal.reason);
    else signal.addEventListener("abort", () => tidy(signal.reason));
  }

  /** @param {CallError} error */
  #fail(error) {
    this.#end(this.#channel ? "connection lost" : "not connected", "client", error);
  }

  /** @param {string} reason @param {"server" | "client"} by @param {CallError} [error] */
  #end(reason, by = "client", error) {
    if (this.ended) return;
    this.#over.abort(by);
    for (const { settle } of this.#unconfirmed.values()) settle(false);
    this.#emit("ended", { reason, error });
  }
}

/**
 * Makes a button start and end calls. Its `data-state` is `idle`, `connecting` or `connected`.
 * @param {HTMLElement} button
 * @param {Options & { hangUpLabel?: string, onCall?: (call: Call) => void }} [options] `onCall` gets each new call.
 */
export function callButton(button, { hangUpLabel = "Hang up", onCall, ...options } = {}) {
  const label = [...button.childNodes];
  /** @type {Call | undefined} */ let call;
  button.dataset.state = "idle";
  addEventListener("pagehide", () => call?.hangUp());
  button.addEventListener("click", ({ detail: clicks }) => {
    if (clicks > 1) return; // the second half of a double click would undo the first
    if (call && !call.ended) return call.hangUp();
    button.dataset.state = "connecting";
    button.replaceChildren(hangUpLabel);
    call = new Call(options).on("connected", () => (button.dataset.state = "connected"));
    call.on("ended", ({ error }) => {
      button.dataset.state = "idle";
      button.replaceChildren(...label);
      if (error) console.error(error);
    });
    onCall?.(call);
    call.connect();
  });
}

/** @param {string | URL | undefined} server @param {string} path */
function urlOf(server, path) {
  const base = server ? new URL(server, location.href) : new URL("..", import.meta.url);
  base.pathname = base.pathname.replace(/\/?$/, "/");
  return new URL(path, base);
}

/** @param {string | URL | undefined} server @param {string} path @param {string} [token] @param {RequestInit} [init] */
async function request(server, path, token, init = {}) {
  if (token && /[^ -~]/.test(token)) throw new CallError("wrong-key"); // no header can carry it
  const headers = { ...init.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const signal = AbortSignal.timeout(ANSWER_WITHIN_MS);
  const response = await fetch(urlOf(server, path), { ...init, headers, signal }).catch(() => null);
  if (response?.ok) return response;
  const { detail } = (await response?.json().catch(() => null)) ?? {};
  if (!response || typeof detail !== "string") throw new CallError("unreachable"); // a proxy's own page, perhaps
  if (response.status === 401) throw token ? new CallError("wrong-key") : new CallError("needs-key", detail);
  if ([429, 503].includes(response.status)) throw new CallError("busy", `${detail} Try again in a moment.`);
  throw new CallError("refused", detail);
}
