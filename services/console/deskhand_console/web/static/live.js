// Keeps the regions marked data-live up to date, shows times in the browser's zone, and sends a form once on a
// double click. Pages work without it.
"use strict";

const PAUSE = 3000;
const LONGEST_PAUSE = 60000;
const DOUBLE_CLICK = 1000;
const FOCUSABLE = "a[href], button, summary, input, select, textarea, [tabindex]";
const local = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const regions = [...document.querySelectorAll("[data-live]")];
const served = new Map(regions.map((region) => [region, region.innerHTML]));
const typedIn = new Set();
const sentAt = new WeakMap();

function localize(scope) {
  for (const time of scope.querySelectorAll("time")) {
    time.title = local.format(new Date(time.dateTime));
    if ("exact" in time.dataset) time.textContent = time.title;
  }
}

function inUse(region) {
  const selection = getSelection();
  return (
    typedIn.has(region) ||
    region.querySelector(":popover-open, input:focus, select:focus, textarea:focus") ||
    (!selection.isCollapsed && selection.containsNode(region, true))
  );
}

// What an element is, and which of its like: the same before and after a refresh.
function byIdentity(region, selector) {
  const seen = new Map();
  return new Map(
    [...region.querySelectorAll(selector)].map((element) => {
      const text = (element.querySelector("summary") ?? element).textContent;
      const name = [element.closest("[id]").id, element.tagName, element.getAttribute("href") ?? text].join();
      seen.set(name, (seen.get(name) ?? 0) + 1);
      return [`${name},${seen.get(name)}`, element];
    }),
  );
}

function replace(region, fresh) {
  const focused = [...byIdentity(region, FOCUSABLE)].find(([, it]) => it === document.activeElement);
  const folds = byIdentity(region, "details");
  served.set(region, fresh.innerHTML);
  region.replaceChildren(...fresh.childNodes);
  for (const [name, fold] of byIdentity(region, "details")) fold.open = folds.get(name)?.open ?? fold.open;
  if (focused) {
    region.tabIndex = -1;
    (byIdentity(region, FOCUSABLE).get(focused[0]) ?? region).focus({ preventScroll: true });
  }
  localize(region);
}

async function refresh() {
  const options = { headers: { "X-Live": "1" }, redirect: "error", signal: AbortSignal.timeout(LONGEST_PAUSE) };
  const response = await fetch(location.href, options);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    if (fresh && fresh.innerHTML !== served.get(region) && !inUse(region)) replace(region, fresh);
  }
  document.title = page.title;
}

async function keepFresh() {
  for (let failures = 0; ; ) {
    await new Promise((wake) => setTimeout(wake, Math.min(PAUSE * 2 ** failures, LONGEST_PAUSE)));
    if (document.hidden) continue;
    failures = await refresh().then(() => 0, () => failures + 1);
    document.getElementById("stale").hidden = failures < 2;
  }
}

function sendOnce(event) {
  if (event.timeStamp - sentAt.get(event.target) < DOUBLE_CLICK) event.preventDefault();
  else sentAt.set(event.target, event.timeStamp);
}

localize(document);
document.addEventListener("submit", sendOnce);
document.addEventListener("input", (event) => typedIn.add(event.target.closest("[data-live]")));
if (regions.length && "refreshes" in document.body.dataset) keepFresh();
