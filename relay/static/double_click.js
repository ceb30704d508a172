// Makes a double click on a link or a button count once. The admin and the portal both load this.
//
// The second click may land on the next page, on whatever is under the pointer there, so the first is kept in
// sessionStorage. Holding Enter down repeats a press in the same way.
"use strict";

(() => {
  const DOUBLE_CLICK_MS = 500, DOUBLE_CLICK_PIXELS = 6, STORED_AS = "first-click";
  const ACTING = 'a[href], button, input[type="submit"]';

  let firstClick = null; // { x, y, time }
  try {
    firstClick = JSON.parse(sessionStorage.getItem(STORED_AS));
  } catch {
    // Some browsers refuse storage to a frame. The portal, which is what gets framed, never leaves its document.
  }

  function remember(click) {
    firstClick = click;
    try {
      sessionStorage.setItem(STORED_AS, JSON.stringify(click));
    } catch {
      // As above.
    }
  }

  // `detail` counts clicks at the speed that the user has set. It is 0 for a key, and a touch screen may not count.
  function isSecondClick(event) {
    if (!firstClick || !event.detail) return false;
    const isNear = Math.hypot(event.clientX - firstClick.x, event.clientY - firstClick.y) <= DOUBLE_CLICK_PIXELS;
    return event.detail > 1 || (isNear && Math.abs(Date.now() - firstClick.time) < DOUBLE_CLICK_MS);
  }

  function ignore(event) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  addEventListener("mousedown", (event) => isSecondClick(event) && ignore(event), true); // which would open a select
  addEventListener("click", (event) => {
    if (isSecondClick(event)) return ignore(event);
    const acts = event.detail && event.target.closest(ACTING);
    remember(acts ? { x: event.clientX, y: event.clientY, time: Date.now() } : null);
  }, true);
  addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) ignore(event);
  }, true);
})();
