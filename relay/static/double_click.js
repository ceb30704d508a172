// Makes a double click on a link or a button count once. The admin and the portal both load this.
//
// The second click may land on the next page, on whatever is under the pointer there, so the first is kept in
// sessionStorage. Holding Enter down repeats a press in the same way.
"use strict";

(() => {
  const DOUBLE_CLICK_MS = 500, DOUBLE_CLICK_PIXELS = 6, STORED_AS = "first-click";
  const ACTING = 'a[href], button, input[type="submit"]';

  // Only a click that has opened this document is read back. Frames share storage, and the portal needs none.
  const isTop = window === top;
  const wasOpened = isTop && performance.getEntriesByType("navigation")[0]?.type === "navigate";
  let firstClick = wasOpened ? stored(() => JSON.parse(sessionStorage.getItem(STORED_AS))) : null; // { x, y, time }
  let firstTarget = null;

  // A browser that blocks cookies refuses storage too.
  function stored(use) {
    try {
      return use();
    } catch {
      return null;
    }
  }

  function remember(event) {
    firstTarget = event.detail ? event.target.closest(ACTING) : null;
    firstClick = firstTarget && { x: event.clientX, y: event.clientY, time: Date.now() };
    if (isTop) stored(() => sessionStorage.setItem(STORED_AS, JSON.stringify(firstClick)));
  }

  // `detail` counts clicks at the speed that the user has set, and is 0 for a key. A touch screen may not count,
  // so a quick click in the same place on something else is a second one too.
  function isSecondClick(event) {
    if (!firstClick || !event.detail) return false;
    const isNear = Math.hypot(event.clientX - firstClick.x, event.clientY - firstClick.y) <= DOUBLE_CLICK_PIXELS;
    const isSoon = Math.abs(Date.now() - firstClick.time) < DOUBLE_CLICK_MS;
    return event.detail > 1 || (isNear && isSoon && !firstTarget?.contains(event.target));
  }

  function ignore(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  addEventListener("mousedown", (event) => isSecondClick(event) && ignore(event), true); // which would open a select
  addEventListener("click", (event) => (isSecondClick(event) ? ignore(event) : remember(event)), true);
  addEventListener("input", () => (firstClick = null), true);
  addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) ignore(event);
  }, true);
})();
