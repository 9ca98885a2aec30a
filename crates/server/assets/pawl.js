// The server renders every page whole. This file sends forms to the API, and swaps in the parts of a
// page that have changed.
"use strict";

// The cookie only reads. The token that acts is kept here, where another port of this host cannot see it.
if (location.hash.startsWith("#token=")) {
  localStorage.setItem("token", location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}

/** @param {string} url @param {unknown} body */
const post = (url, body) =>
  fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${localStorage.getItem("token")}` },
    body: JSON.stringify(body),
  });

/** @param {string} html */
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/**
 * Makes `shown` look like `fresh`. A part with an id keeps its place, and one marked `data-fixed` is left
 * alone, so that what a person has typed, opened or is about to approve never changes under them.
 * @param {Element} shown @param {Element} fresh
 */
function update(shown, fresh) {
  if (shown.hasAttribute("data-fixed") || shown.isEqualNode(fresh)) return;
  if (!shown.hasAttribute("data-parts")) {
    if (shown instanceof HTMLDetailsElement) fresh.toggleAttribute("open", shown.open);
    shown.replaceWith(fresh);
    for (const tail of fresh.querySelectorAll("[data-tail]")) tail.scrollTop = tail.scrollHeight;
    return;
  }
  const wanted = new Set([...fresh.children].map((part) => part.id));
  for (const part of [...shown.children]) if (!part.id || !wanted.has(part.id)) part.remove();
  for (const [index, part] of [...fresh.children].entries()) {
    const present = shown.children[index];
    if (part.id && present?.id === part.id) update(present, part);
    else shown.insertBefore(part, present ?? null);
  }
  while (shown.children.length > wanted.size && shown.lastElementChild) shown.lastElementChild.remove();
}

/**
 * Runs `work` now, and once more afterwards if it was asked for again meanwhile. Slow work rests longer,
 * so that watching a large run does not take the server from it.
 * @param {() => Promise<void>} work @param {number} rest the least milliseconds between two runs
 */
function coalesced(work, rest) {
  let wanted = false;
  let busy = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    while (wanted) {
      wanted = false;
      const began = performance.now();
      await work().catch(() => document.body.toggleAttribute("data-offline", true));
      await new Promise((done) => setTimeout(done, Math.max(rest, 3 * (performance.now() - began))));
    }
    busy = false;
  };
}

const refresh = coalesced(async () => {
  const response = await fetch(location.href);
  if (!response.ok) return;
  const fresh = parse(await response.text());
  document.title = fresh.title;
  for (const id of ["open-waits", "live"]) {
    const [shown, part] = [document.getElementById(id), fresh.getElementById(id)];
    if (shown && part) update(shown, part);
  }
}, 150);

/** @type {EventSource | undefined} */
let events;

// A hidden tab lets go of its stream, since a browser allows a host only six.
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource(document.body.dataset.events ?? "");
  events.addEventListener("open", () => {
    document.body.toggleAttribute("data-offline", false);
    refresh();
  });
  events.addEventListener("error", () => document.body.toggleAttribute("data-offline", true));
  events.addEventListener("commit", refresh);
}
document.addEventListener("visibilitychange", listen);
listen();

// Transcripts, queue reasons and boards change without a commit.
setInterval(() => !document.hidden && document.querySelector("[data-poll]") && refresh(), 1000);

/**
 * A form as JSON: `inputs.request` nests, and a field marked `data-json` is read as JSON.
 * @param {HTMLFormElement} form @param {HTMLElement | null} submitter
 */
function fields(form, submitter) {
  /** @type {Record<string, any>} */
  const body = {};
  for (const [name, typed] of new FormData(form, submitter)) {
    if (typed === "") continue;
    const field = form.elements.namedItem(name);
    const value = field instanceof Element && field.hasAttribute("data-json") ? JSON.parse(String(typed)) : typed;
    const [outer, inner] = name.split(".");
    if (inner) (body[outer] ??= {})[inner] = value;
    else body[outer] = value;
  }
  return body;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  const [button, output] = [event.submitter, form.querySelector("output")];
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) return;
  try {
    const body = fields(form, button);
    button?.toggleAttribute("disabled", true);
    const response = await post(button?.getAttribute("formaction") ?? form.action, body);
    const reply = await response.json();
    if (!response.ok) throw new Error([reply.error.message, reply.error.hint].filter(Boolean).join("\n"));
    if (response.status === 201) return location.assign(`/runs/${reply.id}`);
    form.reset();
    output?.replaceChildren();
    await refresh();
  } catch (error) {
    output?.replaceChildren(error instanceof Error ? error.message : String(error));
  } finally {
    button?.toggleAttribute("disabled", false);
  }
});

// A long patch or an artifact is fetched when it is first opened.
document.addEventListener(
  "toggle",
  async ({ target }) => {
    if (!(target instanceof HTMLDetailsElement) || !target.open || !target.dataset.load) return;
    const response = await fetch(target.dataset.load);
    delete target.dataset.load;
    target.append(...parse(await response.text()).body.childNodes);
  },
  true,
);

const source = document.querySelector("textarea.source");
if (source instanceof HTMLTextAreaElement) {
  const check = coalesced(async () => {
    const response = await post("/editor", { source: source.value, from: source.dataset.from });
    document.getElementById("verdict")?.replaceChildren(...parse(await response.text()).body.childNodes);
  }, 100);
  source.addEventListener("input", check);
}

// j and k move between waits, Tab reaches the answers, and c the comment. No single key approves.
document.addEventListener("keydown", (event) => {
  const at = document.activeElement;
  if (event.ctrlKey || event.metaKey || event.altKey || at?.matches("input, textarea, select")) return;
  const waits = [...document.querySelectorAll(".wait")];
  const index = waits.findIndex((wait) => wait.contains(at));
  const [next, previous] = [waits[index + 1], waits[index - 1]];
  const target = { j: next, k: previous, c: waits[Math.max(index, 0)]?.querySelector("textarea") }[event.key];
  if (!(target instanceof HTMLElement)) return;
  event.preventDefault();
  target.focus({ preventScroll: event.key !== "c" });
  if (event.key !== "c") target.scrollIntoView();
});
