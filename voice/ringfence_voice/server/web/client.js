// A WebRTC call to a Ringfence server. It knows nothing of the page, so it can be copied into another.

const GATHER_MS = 2000;

export class CallError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function request(url, credential, options = {}) {
  const headers = { ...options.headers, ...(credential && { Authorization: `Bearer ${credential}` }) };
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new CallError("The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new CallError(body.detail ?? `The server answered ${response.status}.`, response.status);
}

export async function readConfig(server, credential) {
  return (await request(new URL("webrtc/config", server), credential)).json();
}

// `microphone` is a MediaStream, or null to listen and type only. `onEvent` gets each message from the server.
export async function placeCall({ server, credential, iceServers, microphone, speaker, onEvent }) {
  const peer = new RTCPeerConnection({ iceServers, bundlePolicy: "max-bundle" });
  let address = null;
  let ended = false;

  function end(reason) {
    if (ended) return;
    ended = true;
    if (address) fetch(address, { method: "DELETE", keepalive: true }).catch(() => {});
    // The last words are still in the jitter buffer when the agent hangs up.
    setTimeout(() => peer.close(), reason === "caller hung up" ? 0 : 400);
    onEvent({ type: "ended", reason });
  }

  peer.addTransceiver(microphone?.getAudioTracks()[0] ?? "audio", { direction: "sendrecv" });
  peer.ontrack = ({ track }) => (speaker.srcObject = new MediaStream([track]));
  peer.onconnectionstatechange = () => peer.connectionState === "failed" && end("connection failed");
  const channel = peer.createDataChannel("ringfence");
  channel.onopen = () => onEvent({ type: "connected" });
  channel.onclose = () => end("connection closed");
  channel.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if (event.type !== "ended") return onEvent(event);
    address = null;
    end(event.reason);
  };

  try {
    await peer.setLocalDescription();
    await new Promise((resolve) => {
      peer.onicegatheringstatechange = () => peer.iceGatheringState === "complete" && resolve();
      // Without STUN or TURN, the server learns our address from our own connectivity checks.
      setTimeout(resolve, iceServers.length ? GATHER_MS : 100);
    });
    const offer = { method: "POST", headers: { "Content-Type": "application/sdp" }, body: peer.localDescription.sdp };
    const response = await request(new URL("webrtc", server), credential, offer);
    address = new URL(response.headers.get("Location"), server);
    await peer.setRemoteDescription({ type: "answer", sdp: await response.text() });
  } catch (error) {
    peer.close();
    ended = true;
    throw error;
  }

  const send = (message) => channel.readyState === "open" && channel.send(JSON.stringify(message));
  return {
    send,
    type: (text) => send({ type: "text", text }),
    press: (key) => send({ type: "key", key }),
    hangUp: () => end("caller hung up"),
  };
}
