import { card, h, Unauthorized } from "./dom.js";
import { item, items } from "./items.js";
import { overview } from "./overview.js";

const PAGES = { "/items": items, "/item": item };
const REFRESH = 2000;
const main = document.querySelector("main"), pulse = document.querySelector("#pulse");
let timer, latest = 0;

async function render(arriving) {
  clearTimeout(timer);
  const [path, query] = location.hash.slice(1).split("?");
  const page = PAGES[path] ?? overview, turn = ++latest;
  // Redrawing would take away the keyboard's place, or a selection.
  const busy = document.hidden || main.querySelector(":focus") || !getSelection().isCollapsed;
  try {
    const content = arriving || !busy ? await page(new URLSearchParams(query)) : null;
    if (turn !== latest) return;
    if (content) show(content, arriving);
    pulse.textContent = "";
  } catch (error) {
    if (error instanceof Unauthorized) return show([signIn()], true);
    pulse.textContent = error instanceof TypeError ? "The daemon is not answering; what is shown is out of date" : error.message;
  }
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = (link.hash === "#/") === (page === overview) ? "page" : null;
  if (page !== items) timer = setTimeout(render, REFRESH);
}

function show(content, arriving) {
  main.replaceChildren(...content.filter(Boolean));
  if (!arriving) return;
  (main.querySelector("[data-focus]") ?? (latest > 1 ? main : null))?.focus();
  scrollTo(0, 0);
}

function signIn() {
  const box = h("input", { type: "password", "aria-label": "API token", "data-focus": "" });
  const submit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", box.value.trim());
    render(true);
  };
  const hint = sessionStorage.getItem("token") ? "That token was refused." : "Enter daemon.api_token. It is kept until this tab closes.";
  return card("This daemon needs its token", null, h("p", { class: "soft" }, hint), h("form", { submit }, box, h("button", {}, "Open")));
}

addEventListener("hashchange", () => render(true));
render(true);
