// The button that turns a call into a pytest case, and the dialog that shows it.

import { h } from "./dom.js";
import { getTestCase } from "./server.js";

export function testCase(id) {
  const open = h("button", "Make a pytest case");
  const [copy, close] = [h("button", "Copy"), h("button", "Close")];
  const download = h("a.button.primary", "Download");
  const source = h("pre", { tabindex: 0, role: "region", "aria-label": "The test's source" });
  const status = h("p.soft", { role: "status" });
  const dialog = h(
    "dialog.card",
    { "aria-labelledby": "case" },
    h("h2", { id: "case" }, "This call as a pytest case"),
    source,
    h("div.actions", status, copy, download, close),
  );

  open.onclick = async () => {
    copy.hidden = download.hidden = source.hidden = true;
    status.textContent = "Loading…";
    dialog.showModal();
    try {
      const file = await getTestCase(id);
      URL.revokeObjectURL(download.href);
      Object.assign(download, {
        download: file.name,
        href: URL.createObjectURL(new Blob([file.source], { type: "text/x-python" })),
      });
      source.textContent = file.source;
      status.textContent = `Run it with: pytest ${file.name}`;
      copy.hidden = download.hidden = source.hidden = false;
    } catch (error) {
      status.textContent = `The case could not be made. ${error.message}`;
    }
  };
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      status.textContent = "Copied.";
    } catch {
      getSelection().selectAllChildren(source); // a page on plain HTTP has no clipboard
      status.textContent = "It is selected. Press Ctrl+C or ⌘C.";
    }
  };
  close.onclick = () => dialog.close();
  return [open, dialog];
}
