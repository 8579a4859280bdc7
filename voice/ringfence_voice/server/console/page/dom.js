// Building and updating the page. A string only ever becomes a text node, so a caller's words stay text.

const isAbsent = (value) => value === null || value === undefined || value === false;

/** `h("p.note", {id: "x"}, "text", [more])`. Absent attributes and children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!isAbsent(value)) setAttribute(node, name, value === true ? "" : value);
  }
  if (classes.length) node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter((child) => !isAbsent(child)));
  return node;
}

function setAttribute(node, name, value) {
  // The page's security policy refuses a style attribute, but not the object behind it.
  if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}

/** Give `parent` these children by changing only what differs, which keeps the focus, selection and scrolling. */
export function patch(parent, ...children) {
  patchChildren(parent, h("div", children));
}

function patchChildren(parent, wanted) {
  const identify = (node) => `${node.nodeName} ${node.dataset?.key}`;
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(identify(node))) spare.set(identify(node), []);
    spare.get(identify(node)).push(node);
  }
  const nodes = [...wanted.childNodes].map((fresh) => {
    const old = spare.get(identify(fresh))?.shift();
    return old ? patchNode(old, fresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patchNode(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // what is unfolded is the reader's choice
    if (value === null) old.removeAttribute(name);
    else setAttribute(old, name, value);
  }
  patchChildren(old, fresh);
  return old;
}

export const badge = (tone, text = tone) => h("span.badge", { "data-tone": tone }, text);

/** A column is its heading, or `[heading, class]`. */
export function table(caption, columns, rows) {
  const heading = ([text, kind]) => h("th", { scope: "col", class: kind }, text);
  const headings = columns.map((column) => heading([column].flat()));
  return h("table", h("caption.unseen", caption), h("thead", h("tr", headings)), h("tbody", rows));
}

/** Options are `[value, text]`. */
export function select(label, name, chosen, options) {
  const option = ([value, text]) => h("option", { value, selected: value === (chosen ?? "") }, text);
  return h("div.field", h("label", { for: name }, label), h("select", { name, id: name }, options.map(option)));
}
