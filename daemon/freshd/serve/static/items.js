import { checkChart, valueChart } from "./charts.js";
import { card, difference, duration, figure, get, h, itemLink, pill, soft, table, tableRow, when } from "./dom.js";

const TONES = { changed: "blue", added: "good", failed: "bad", gone: "bad", held: "warn", forbidden: "warn" };

const shown = ({ state, value }) => (state !== "ok" ? state : typeof value === "string" ? value : JSON.stringify(value));
const clipped = (text) => (text.length > 48 ? `${text.slice(0, 47)}…` : text);

function freshness(item) {
  if (item.presence !== "live") return pill(item.presence === "pending" ? "warn" : "bad", item.presence);
  const oldest = duration(Math.max(...item.fields.map((field) => field.age_seconds ?? 0)));
  return item.fields.some((field) => field.is_stale) ? pill("bad", `stale · ${oldest}`) : pill("good", oldest);
}

function cells(item) {
  const values = item.fields.slice(0, 4).map((field) => h("div", {}, soft(field.field, " "), clipped(shown(field))));
  return [[itemLink(item), h("div", {}, soft(item.source), item.error && h("span", { class: "bad" }, ` ${item.error}`))], values, freshness(item)];
}

async function pageOf(q, after) {
  let page = { items: [], next: after };
  while (!page.items.length && page.next !== null) page = await get("items", { q, after: page.next });
  return page;
}

export async function items(query) {
  const q = query.get("q") ?? "";
  let page = await pageOf(q, 0);
  const list = table(["Item", "Values", "Age"], page.items.map(cells));
  const more = h("button", { async click() {
    page = await pageOf(q, page.next);
    list.tBodies[0].append(...page.items.map(cells).map(tableRow));
    more.hidden = page.next === null;
  } }, "Show more");
  more.hidden = page.next === null;
  const box = h("input", { type: "search", value: q, placeholder: "Part of a URL", "aria-label": "Search items by URL", "data-focus": "" });
  const submit = (event) => {
    event.preventDefault();
    location.hash = `#/items?${new URLSearchParams({ q: box.value })}`;
  };
  return [
    h("div", {}, h("h1", {}, "Items"), h("form", { role: "search", submit }, box, h("button", {}, "Search"))),
    h("section", { class: "card" }, page.items.length ? [list, more] : soft("No item matches.")),
  ];
}

export async function item(query) {
  const it = await get("item", query);
  const next = it.next_check && [" · next check ", when(it.next_check.at), `: ${it.next_check.why}`];
  return [
    h("div", {}, h("h1", {}, h("a", { href: it.url, rel: "noreferrer" }, it.url)), h("p", { class: "soft" }, `${it.source} · ${it.presence}`, next)),
    it.error && h("section", { class: "card alarm" }, `Last check: ${it.error}`),
    h("div", { class: "row" }, it.fields.map((field) => fieldCard(field, it.changes))),
    h("div", { class: "row" },
      card("Changes", null, table(["When", "What"], it.changes.slice(0, 30).map((change) => [when(change.detected_at), difference(change)]))),
      card("Checks", null, it.checks.length > 0 && checkChart(it.checks, (check) => TONES[check.result]),
        table(["When", "Why", "Result"], it.checks.slice(0, 12).map((check) =>
          [when(check.at), check.reason, [check.result.replace("_", " "), check.detail && soft(` ${check.detail}`)]])))),
  ];
}

function fieldCard(field, changes) {
  const points = changes.filter((it) => field.field in it.numbers).map((it) => [Date.parse(it.detected_at), it.numbers[field.field]]).reverse();
  const age = field.observed_at && `${duration(field.age_seconds)} of ${duration(field.max_age_seconds)}, by ${field.evidence.replace("_", " ")}`;
  return card(field.field, pill(field.is_stale ? "bad" : "good", age || "pending"),
    typeof field.value === "number" ? h("div", { class: "figures" }, figure(shown(field), "")) : h("p", {}, shown(field)),
    h("p", { class: "soft" }, field.why), points.length > 0 && valueChart(field.field, points));
}
