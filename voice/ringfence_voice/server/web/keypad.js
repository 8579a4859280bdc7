// A phone's keypad. It is one stop for Tab: inside it, type the keys, or move with the arrows.

const KEYS = [..."123456789*0#"];
const ARROWS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -3, ArrowDown: 3 };
const [pad, display, eraser, toggle] = ["keypad", "digits", "erase", "keys"].map((id) => document.getElementById(id));
let call = null;
let entry = "";
let isPrivate = false;

const buttons = KEYS.map((key) =>
  Object.assign(document.createElement("button"), { textContent: key, tabIndex: -1, onclick: () => press(key) }),
);
pad.append(...buttons);

function show(keys) {
  entry = keys;
  display.textContent = conceal(keys);
}

function press(key) {
  call.press(key);
  show(key === "#" ? "" : entry + key);
}

function erase() {
  call.erase();
  show(entry.slice(0, -1));
}

function open(isOpen, focus = display) {
  const hadFocus = pad.contains(document.activeElement);
  pad.hidden = !isOpen;
  toggle.setAttribute("aria-expanded", isOpen);
  if (isOpen || hadFocus) focus?.focus();
}

// The digits of a private entry are not for whoever else can see the screen.
export const conceal = (text) => (isPrivate ? text.replace(/\d/g, "•") : text);

// True if the keypad took the keystroke.
export function takeKeystroke({ key, target }) {
  if (pad.hidden) return false;
  if (KEYS.includes(key)) press(key);
  else if (key === "Backspace") erase();
  else if (key === "Escape") open(false, toggle);
  else if (key === "Enter" && target === display) entry && press("#");
  else if (key in ARROWS && target === display) buttons[0].focus();
  else if (key in ARROWS && pad.contains(target)) (buttons[buttons.indexOf(target) + ARROWS[key]] ?? display).focus();
  else return false;
  return true;
}

export function attachKeypad(newCall, focusText) {
  call = newCall;
  isPrivate = false;
  show("");
  call.on("state", ({ state }) => {
    if (state !== "private" || isPrivate) return;
    isPrivate = true;
    show(entry);
    open(true, document.activeElement.value ? null : display);
  });
  call.on("transcript", ({ source }) => {
    if (isPrivate && pad.contains(document.activeElement)) focusText();
    if (isPrivate) open(false);
    if (isPrivate || source === "keyed") show("");
    isPrivate = false;
  });
  call.on("ended", () => open(false, null));
}

eraser.onclick = erase;
toggle.onclick = () => open(pad.hidden, pad.hidden ? display : toggle);
