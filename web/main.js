// Builds the frame, and shows the view that the address names.
import { hasToken, setToken } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { listen } from "./lib/events.js";
import { keepRoster } from "./lib/roster.js";
import { here, link } from "./lib/route.js";
import { toastArea } from "./parts/notices.js";
import { badge, button, navLink } from "./parts/widgets.js";
import { approvalCount, approvals } from "./views/approvals.js";
import { ledger } from "./views/ledger.js";
import { overview } from "./views/overview.js";
import { rollouts } from "./views/rollouts.js";
import { sandbox } from "./views/sandbox.js";
import { sidebar } from "./views/sidebar.js";
import { signIn } from "./views/sign-in.js";
import { workspaces } from "./views/workspaces.js";

/** @type {Map<string, (signal: AbortSignal, query: URLSearchParams) => import("./lib/dom.js").Child>} */
const VIEWS = new Map(Object.entries({ overview, approvals, ledger, rollouts, sandbox, workspaces }));

let session = new AbortController();

/**
 * @param {AbortSignal} signal
 * @param {HTMLElement} main
 * @param {HTMLAnchorElement[]} links
 */
function followAddress(signal, main, links) {
  let visit = new AbortController();
  function show() {
    const { view, query } = here();
    visit.abort();
    visit = new AbortController();
    fill(main, h("div", "stack", (VIEWS.get(view) ?? overview)(AbortSignal.any([signal, visit.signal]), query)));
    for (const anchor of links) anchor.ariaCurrent = `${anchor.hash === link(view)}`;
  }
  addEventListener("hashchange", () => {
    show();
    // The keyboard goes on from the tab that was chosen, or else from the top of the new view.
    const tab = main.querySelector(".tabs [aria-current=true]");
    (tab instanceof HTMLElement ? tab : main).focus();
  }, { signal });
  show();
}

/** @param {AbortSignal} signal */
function frame(signal) {
  const main = h("main", { tabIndex: -1 });
  const connection = h("span", { ariaLive: "polite" });
  const links = [
    navLink(link("overview"), false, "Overview"),
    navLink(link("approvals"), false, "Approvals ", approvalCount(signal)),
    navLink(link("workspaces"), false, "Workspaces"),
    navLink(link("ledger"), false, "Ledger"),
    navLink(link("rollouts"), false, "Rollouts"),
  ];
  const side = sidebar(signal, keepRoster(signal).trouble);
  followAddress(signal, main, links);
  void listen(signal, (connected) => fill(connection, connected ? badge("live", "good") : badge("disconnected", "bad")));
  return h("div", "frame",
    h("header", {},
      button("Skip to the content", () => main.focus(), "skip"),
      h("b", "brand row", h("img", { src: "web/icon.svg", alt: "", width: 22, height: 22 }), "forkpen"),
      h("nav", { className: "tabs grow", ariaLabel: "Views" }, links), connection),
    side, main, toastArea);
}

function start(wasSignedIn = false) {
  session.abort();
  session = new AbortController();
  fill(document.body, hasToken() ? frame(session.signal) : signIn(wasSignedIn, () => start()));
}

/** Moves a link's token out of the address bar. */
function takeToken() {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!token) return false;
  setToken(token);
  history.replaceState(null, "", location.pathname);
  return true;
}

addEventListener("hashchange", () => takeToken() && start());
addEventListener("signedout", () => start(true));
takeToken();
start();
