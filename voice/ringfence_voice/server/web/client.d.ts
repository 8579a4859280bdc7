/**
 * The agent's name, and the STUN and TURN servers. It does not spend the token.
 * @param {{ server?: string | URL, token?: string }} [options]
 * @returns {Promise<Config>}
 */
export function readConfig({ server, token }?: {
    server?: string | URL;
    token?: string;
}): Promise<Config>;
/**
 * Makes a button start and end calls. Its `data-state` is `idle`, `connecting` or `connected`.
 * @param {HTMLElement} button
 * @param {Options & { hangUpLabel?: string, onCall?: (call: Call) => void }} [options] `onCall` gets each new call.
 */
export function callButton(button: HTMLElement, { hangUpLabel, onCall, ...options }?: Options & {
    hangUpLabel?: string;
    onCall?: (call: Call) => void;
}): void;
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
    constructor(code: Problem, message?: string);
    code: Problem;
}
/** One call. Add listeners with `on`, and then `connect`. */
export class Call {
    /** @param {Options} [options] */
    constructor(options?: Options);
    /**
     * @template {keyof Events} Type
     * @param {Type} type
     * @param {(event: Events[Type]) => void} listener
     */
    on<Type extends keyof Events>(type: Type, listener: (event: Events[Type]) => void): this;
    /**
     * True once connected. False if the call ended first: the `ended` event says why.
     * @returns {Promise<boolean>}
     */
    connect(): Promise<boolean>;
    /** Ends the call, or gives up connecting. */
    hangUp(): void;
    get ended(): boolean;
    set muted(muted: boolean);
    get muted(): boolean;
    /** Takes a turn in writing. @param {string} text */
    type(text: string): Promise<boolean>;
    /** Call it as the caller types, so that they are not taken for gone. */
    typing(): void;
    /** Presses a key of the keypad: 0 to 9, `*` or `#`. @param {string} key */
    press(key: string): Promise<boolean>;
    /** Takes back the last key, unless its entry has already become a turn. */
    erase(): Promise<boolean>;
    /**
     * A message waits for the connection. True once the server has taken it; false if it refused, or the call ended.
     * @param {{ type: string, [field: string]: unknown }} message
     * @returns {Promise<boolean>}
     */
    send(message: {
        type: string;
        [field: string]: unknown;
    }): Promise<boolean>;
    #private;
}
export type Problem = "needs-key" | "wrong-key" | "busy" | "refused" | "unreachable" | "no-route" | "lost";
export type State = "listening" | "thinking" | "speaking" | "private";
export type Config = {
    name: string;
    iceServers: RTCIceServer[];
    demo: boolean;
    operator: boolean;
};
export type Options = {
    /**
     * The agent's address. By default, the one that served this module.
     */
    server?: string | URL | undefined;
    /**
     * A call token, or a function that gets one.
     */
    token?: string | (() => string | Promise<string>) | undefined;
    /**
     * By default the browser is asked. `false` is to listen and type only.
     */
    microphone?: boolean | MediaStream | undefined;
    /**
     * Plays the agent's voice. By default, one is made.
     */
    speaker?: HTMLAudioElement | undefined;
};
export type Events = {
    /**
     * The browser has given it, or will not.
     */
    microphone: {
        stream: MediaStream | null;
        error?: Error;
    };
    connected: {};
    /**
     * Nothing has come from the server for two seconds.
     */
    reconnecting: {};
    reconnected: {};
    state: {
        state: State;
    };
    transcript: {
        turn: number;
        text: string;
        source: string;
    };
    reply: {
        turn: number;
        transcript: string;
        reply: string;
        outcome: "answered" | "blocked" | "failed" | "interrupted";
        blockedBy: string | null;
        joined: boolean;
        metadata: Record<string, unknown>;
        timings: Record<string, number>;
    };
    /**
     * The greeting, or other speech that is no reply.
     */
    said: {
        text: string;
    };
    interrupted: {};
    /**
     * The server refused a message.
     */
    error: {
        message: string;
    };
    /**
     * Comes once, and last.
     */
    ended: {
        reason: string;
        error?: CallError;
    };
};
