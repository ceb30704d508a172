"use strict";

const REFRESH_TIMEOUT_MS = 15_000;

function countTicked({ target }) {
  const boxes = [...document.querySelectorAll('.console input[name="ids"]')];
  if (target.matches?.("[data-tick-all]")) boxes.forEach((box) => (box.checked = target.checked));
  const count = boxes.filter((box) => box.checked).length;
  document.querySelectorAll("[data-ticked]").forEach((label) => (label.textContent = count));
}

function makeBackSafe() {
  for (const form of document.querySelectorAll("form:not([action])")) form.setAttribute("action", location.href);
  // Back loads a form again, with what was typed in it. It gets its old act-once token, so sending it is a repeat.
  const tokens = document.querySelectorAll('form:not(#act) [name="once"]');
  const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (cameBack && history.state?.once) tokens.forEach((token) => (token.value = history.state.once));
  // The answer to a POST becomes a GET in the browser's history, so that Back and a reload send nothing again.
  const address = document.querySelector('meta[name="address-after-back"]')?.content;
  history.replaceState({ once: tokens[0]?.value }, "", address);
}

// On a phone each row is a block with no table header above it, so the style sheet shows this label in each cell.
function labelCells() {
  for (const table of document.querySelectorAll(".console table")) {
    const headers = [...table.querySelectorAll("thead th")].map((header) => header.textContent.trim());
    for (const cell of table.querySelectorAll("tbody td:not([colspan])")) {
      if (headers[cell.cellIndex]) cell.dataset.label = headers[cell.cellIndex];
      cell.classList.toggle("blank", !cell.textContent.trim() && !cell.querySelector("input, img, progress"));
    }
  }
}

function isInUse(content) {
  const isEdited = (field) => field.value !== field.defaultValue;
  return (
    content.querySelector(":focus-visible, :active, details[open], input:checked") ||
    [...content.querySelectorAll('input[type="text"], textarea')].some(isEdited) ||
    !getSelection().isCollapsed
  );
}

// The state is "fresh", "loggedOut" or "failed". The template gives the text for each.
function showFreshness(state) {
  const line = document.getElementById("freshness");
  Object.assign(line, { hidden: false, textContent: line.dataset[state], className: state === "fresh" ? "note" : "notice bad" });
  document.getElementById("content").classList.toggle("stale", state !== "fresh");
}

// A page with a data-refresh element fetches its content again. Messages stay, since they are outside the content.
// While someone types or selects, only the elements marked data-live that they are not using are replaced.
async function refresh() {
  const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(REFRESH_TIMEOUT_MS) });
  if (response.type === "opaqueredirect") return "loggedOut";
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [content, fresh] = [document, page].map((each) => each.getElementById("content"));
  if (response.status >= 500 || !fresh) return "failed";
  const [live, freshLive] = [content, fresh].map((each) => each.querySelector("[data-live]"));
  if (!isInUse(content)) {
    content.replaceWith(fresh);
  } else if (live && freshLive && !isInUse(live)) {
    live.replaceWith(freshLive);
    content.querySelector("#freshness").replaceWith(fresh.querySelector("#freshness"));
  }
  labelCells();
  return "fresh";
}

function keepFresh(state) {
  const seconds = document.querySelector("[data-refresh]")?.dataset.refresh;
  if (!seconds) return;
  showFreshness(state);
  setTimeout(async () => keepFresh(document.hidden ? state : await refresh().catch(() => "failed")), 1000 * seconds);
}

// On a phone the menu is one line that scrolls sideways.
function showCurrentMenuEntry() {
  const entry = document.querySelector(".menu [aria-current]");
  if (entry) entry.parentElement.scrollLeft = entry.offsetLeft - (innerWidth - entry.offsetWidth) / 2;
}

labelCells();
showCurrentMenuEntry();
makeBackSafe();
keepFresh("fresh");
addEventListener("change", countTicked);
addEventListener("pageshow", countTicked);
