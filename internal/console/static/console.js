// Keeps the parts of a page that are marked data-live up to date. Every page also works without this.
"use strict";

const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const show = (id, shown) => (document.getElementById(id).hidden = !shown);
const liveParts = (page) => [...page.querySelectorAll("[data-live]")];

// replace keeps the focus on the same link or button, and leaves alone what is being selected.
function replace(part, fresh) {
  const selection = getSelection();
  if (part.innerHTML === fresh.innerHTML || (!selection.isCollapsed && part.contains(selection.anchorNode))) return;
  const focused = part.contains(document.activeElement) && document.activeElement.outerHTML;
  part.replaceChildren(...fresh.childNodes);
  if (focused) [...part.querySelectorAll("a, button")].find((e) => e.outerHTML === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const { base, version } = document.body.dataset;
  await (version ? fetch(`${base}changes?version=${encodeURIComponent(version)}`) : pause(2000));
  if (document.hidden) return;
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.body.dataset.base) throw new Error("another console has this port");
  const [parts, fresh] = [liveParts(document), liveParts(page)];
  if (parts.map((p) => p.id).join() !== fresh.map((p) => p.id).join()) return location.reload();
  parts.forEach((part, i) => replace(part, fresh[i]));
  document.body.dataset.version = page.body.dataset.version;
}

async function keepLive() {
  for (;;) {
    try {
      await (document.hidden ? pause(500) : refresh());
      show("disconnected", false);
    } catch {
      show("disconnected", true);
      await pause(2000);
    }
  }
}

addEventListener("submit", (event) => show("loading", !("download" in event.target.dataset)));
addEventListener("pageshow", () => show("loading", false));
if (liveParts(document).length > 0) keepLive();
