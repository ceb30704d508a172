// Loads the portal's pages with the link's token, and puts them on the screen. The server renders all of their text.
//
// The token is kept in history.state. That survives a reload, needs no cookie or storage, and belongs to one frame's
// history alone, so two portals in one browser cannot mix.
"use strict";

const root = document.getElementById("portal");
const offline = document.getElementById("offline");
const announcer = document.getElementById("announcer");
const otherTabs = new BroadcastChannel("portal");
const FIRST_REFRESH_MS = 300, LIVE_REFRESH_MS = 5000, HEARTBEAT_MS = 20000, TIMEOUT_MS = 30000, OTHER_TAB_MS = 3000;

let session = {}; // { id, token, language, theme }
let shownAddress = null; // of the page that is on the screen
let visits = 0; // lets a slow answer see that the reader has moved on
let submitting = false;
let refreshTimer;

// ---- Getting in

function start() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const previous = session;
  session = history.state ?? {};
  if (fragment.has("key")) {
    session = { id: Math.random().toString(36).slice(2), token: fragment.get("key").trim(),
      language: fragment.get("language"), theme: fragment.get("theme") };
  } else if (!session.token && fragment.has("tab")) {
    session = { id: fragment.get("tab") };
  }
  history.replaceState(session, "", here());
  if (session.id !== previous.id) {
    root.replaceChildren();
    shownAddress = null;
  }
  session.language = rememberedLanguage() ?? previous.language ?? session.language;
  document.documentElement.dataset.theme = session.theme ?? "";
  if (session.id && !session.token) askOtherTab();
  else visit(here(), { replace: true, focus: session.id === previous.id });
}

// A link that is opened in a new tab names the tab that it came from, and that tab hands over its session.
// If it is slow, the page says how to get in, and still opens when the answer comes.
function askOtherTab() {
  root.setAttribute("aria-busy", "true");
  otherTabs.postMessage({ wanted: session.id });
  refreshTimer = setTimeout(visit, OTHER_TAB_MS, here(), { replace: true, focus: false });
}

otherTabs.addEventListener("message", ({ data }) => {
  if (session.token) {
    if (data.wanted === session.id) otherTabs.postMessage({ session });
  } else if (session.id && data.session?.id === session.id) {
    history.replaceState(data.session, "");
    start();
  }
});

// Some browsers refuse storage to a frame. The session then still holds the language.
function rememberedLanguage(language) {
  try {
    if (language) localStorage.setItem("portal-language", language);
    return localStorage.getItem("portal-language");
  } catch {
    return null;
  }
}

// ---- Loading pages

const here = () => location.pathname + location.search;

// Returns null if no page of the portal came back, as when the network or a proxy failed.
async function load(url, body) {
  const headers = {
    Authorization: `Bearer ${encodeURIComponent(session.token || "none")}`,
    "X-Time-Zone": Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
  if (session.language) headers["Accept-Language"] = encodeURIComponent(session.language);
  const options = { method: body ? "POST" : "GET", body, headers, credentials: "omit" };
  try {
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return response.status === 204 || page.querySelector("main#main") ? { response, page } : null;
  } catch {
    return null;
  }
}

async function visit(url, { body, replace = false, focus = true, keepTyped = false } = {}) {
  const number = ++visits;
  clearTimeout(refreshTimer);
  root.setAttribute("aria-busy", "true");
  const loaded = await load(url, body);
  if (number !== visits) return;
  root.removeAttribute("aria-busy");
  offline.hidden = Boolean(loaded);
  if (!loaded) return stayOnShownPage();
  const refusal = (body || keepTyped) && loaded.page.getElementById("refusal");
  if (refusal) return showRefusal(refusal.content.firstElementChild);
  // A form that comes back with errors keeps its address. `done` only selects a message, which a reload need not repeat.
  const address = new URL(body && !loaded.response.redirected ? location.href : loaded.response.url);
  address.searchParams.delete("done");
  shownAddress = address.pathname + address.search;
  history[shownAddress !== here() && !replace ? "pushState" : "replaceState"](session, "", shownAddress);
  if (keepTyped) copyTyped(root, loaded.page);
  show(loaded.page);
  if (focus) moveFocus();
  refreshSoon(FIRST_REFRESH_MS);
}

// Back changes the address before its page is loaded. If that fails, the address must name the page that still shows.
function stayOnShownPage() {
  if (shownAddress && shownAddress !== here()) history.pushState(session, "", shownAddress);
  refreshSoon(LIVE_REFRESH_MS);
}

function show(page) {
  document.title = page.title;
  document.documentElement.lang = page.documentElement.lang;
  offline.textContent = page.body.dataset.offline;
  root.replaceChildren(...nameThisTab(page.body).childNodes);
  announcer.textContent = root.querySelector("[data-announce]")?.textContent ?? "";
}

// `shown_values` goes with what was typed: it tells the server which fields were edited.
function copyTyped(from, to) {
  const FIELDS = 'form :is(input:not([type="hidden"]), select, textarea, [name="shown_values"])';
  const isBox = (field) => field.matches('[type="checkbox"], [type="radio"]');
  const key = (field) => (isBox(field) ? `${field.name}=${field.value}` : field.name);
  const typed = new Map([...from.querySelectorAll(FIELDS)].map((field) => [key(field), field]));
  for (const field of to.querySelectorAll(FIELDS)) {
    const old = field.name && typed.get(key(field));
    if (!old) continue;
    if (isBox(field)) field.checked = old.checked;
    else field.value = old.value;
    if (old.closest("details[open]")) field.closest("details")?.setAttribute("open", "");
  }
}

function showRefusal(notice) {
  root.querySelector("[data-refusal]")?.remove();
  root.querySelector("main").prepend(notice);
  notice.focus();
  refreshSoon(FIRST_REFRESH_MS);
}

function nameThisTab(element) {
  for (const link of element.querySelectorAll('a[href^="/"]')) {
    link.setAttribute("href", `${link.getAttribute("href")}#tab=${session.id}`);
  }
  return element;
}

function moveFocus() {
  const target = root.querySelector("[aria-invalid=true]") ?? root.querySelector("[data-focus]");
  target?.closest("details")?.setAttribute("open", "");
  (target ?? root.querySelector("h1")).focus({ preventScroll: true });
  if (target) target.scrollIntoView({ block: "center" });
  else scrollTo(0, 0);
}

// ---- Keeping the page current

// A page with live parts is read again every few seconds, and sooner at first if it waits for something.
// Any other page only checks that access lasts.
function refreshSoon(delay) {
  clearTimeout(refreshTimer);
  if (root.querySelector("[data-ended]")) return;
  let wait = HEARTBEAT_MS;
  if (root.querySelector("[data-waiting]")) wait = delay;
  else if (isLive() || !offline.hidden) wait = LIVE_REFRESH_MS;
  refreshTimer = setTimeout(refresh, wait, Math.min(delay * 1.4, LIVE_REFRESH_MS));
}

const isLive = () => Boolean(root.querySelector("main [data-live]"));

async function refresh(nextDelay = FIRST_REFRESH_MS) {
  if (document.hidden || root.hasAttribute("aria-busy") || root.querySelector("[data-ended]")) return;
  if (!shownAddress) return visit(here(), { replace: true, focus: false });
  const number = visits;
  const loaded = await load(isLive() ? shownAddress : root.dataset.heartbeat);
  if (number !== visits) return;
  offline.hidden = Boolean(loaded);
  const status = loaded?.response.status;
  // A search leads to a delivery's page as soon as it finds one.
  if (loaded?.response.redirected) return visit(shownAddress, { replace: true });
  if ([401, 403, 404].includes(status)) show(loaded.page);
  else if (status === 200) replaceLiveParts(loaded.page);
  root.querySelector("[data-stale]")?.toggleAttribute("hidden", status === 200);
  refreshSoon(nextDelay);
}

// Only the marked parts change, so that nothing typed or selected elsewhere is lost.
function replaceLiveParts(page) {
  const selection = getSelection();
  for (const fresh of nameThisTab(page).querySelectorAll("[data-live]")) {
    const old = document.getElementById(fresh.id);
    if (!old || old.innerHTML === fresh.innerHTML) continue;
    if (!selection.isCollapsed && old.contains(selection.anchorNode)) continue;
    const focused = old.contains(document.activeElement) && document.activeElement.getAttribute("href");
    old.replaceChildren(...fresh.childNodes);
    if (focused) old.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
}

// ---- What the reader does

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    // A frame may use the clipboard only if its parent allows that. The older way needs no permission.
    const field = Object.assign(document.createElement("textarea"), { value: source.textContent, className: "unseen" });
    button.after(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    button.focus();
    if (!copied) return getSelection().selectAllChildren(source);
  }
  button.dataset.label ??= button.textContent;
  announcer.textContent = button.textContent = root.querySelector("main").dataset.copied;
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

root.addEventListener("click", (event) => {
  const target = event.target.closest("a, button");
  if (target?.dataset.copy) {
    copy(target);
  } else if (target?.dataset.language) {
    session.language = target.dataset.language;
    rememberedLanguage(session.language);
    visit(here(), { keepTyped: true });
  } else if (target?.matches("[data-skip]")) {
    root.querySelector("h1").focus();
  } else if (target?.matches('a[href^="/"]') && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    visit(target.pathname + target.search);
  }
});

root.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target, url = form.getAttribute("action");
  const fields = new URLSearchParams(new FormData(form, event.submitter));
  if (form.method === "get") {
    visit(`${url}?${new URLSearchParams([...fields].filter(([, value]) => value))}`);
  } else if (!submitting) {
    submitting = true;
    await visit(url, { body: fields }).finally(() => (submitting = false));
  }
});

root.addEventListener("input", ({ target }) => {
  if (!target.dataset.narrows) return;
  const wanted = target.value.normalize("NFKC").trim().toLowerCase();
  for (const item of document.getElementById(target.dataset.narrows).children) {
    item.hidden = !item.textContent.toLowerCase().includes(wanted);
  }
});

// Enter in a box that only narrows a list must not save the form around it.
root.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.dataset.narrows) event.preventDefault();
});

addEventListener("popstate", start);
addEventListener("online", () => refresh());
document.addEventListener("visibilitychange", () => refresh());
start();
