// Times, numbers and links, in the reader's own locale and time zone.

function formatter(options) {
  const { format } = new Intl.DateTimeFormat(undefined, options);
  return (seconds) => format(seconds * 1000);
}

export const dateAndTime = formatter({ dateStyle: "medium", timeStyle: "medium" });
export const timeOfDay = formatter({ timeStyle: "medium" });
export const hourAndMinute = formatter({ timeStyle: "short" });
export const day = formatter({ month: "short", day: "numeric" });

export const now = () => Date.now() / 1000;
export const number = (value) => value.toLocaleString();
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const inWords = (name) => name.replaceAll("_", " ");
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function milliseconds(value) {
  if (value >= 1000) return `${Number((value / 1000).toFixed(2))} s`;
  return `${value < 10 ? value.toFixed(1) : Math.round(value)} ms`;
}

export function minutesAndSeconds(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

/** A query string, without the values that are empty. */
export function query(values) {
  const text = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return text && `?${text}`;
}

export const linkTo = (view, values = {}) => `#/${view}${query(values)}`;
