// Builds elements. Strings only ever become text nodes, so nothing from a fetched page can become markup.

const SVG_TAGS = new Set(["svg", "rect", "line", "circle", "text", "title"]);

export function h(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const count = (n) => n.toLocaleString("en");
export const soft = (...text) => h("span", { class: "soft" }, text);
export const pill = (tone, text, title = "") => h("span", { class: `pill ${tone}`, title }, text);
export const figure = (value, label, tone) =>
  h("div", {}, h("b", {}, value), tone && h("span", { class: `key ${tone}` }), soft(label));
export const card = (title, aside, ...body) =>
  h("section", { class: "card" }, h("div", { class: "head" }, h("h2", {}, title), aside), body);
export const tableRow = (cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)));
export const table = (headings, rows) =>
  h("table", {}, h("thead", {}, h("tr", {}, headings.map((it) => h("th", {}, it)))), h("tbody", {}, rows.map(tableRow)));

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${+(seconds / size).toFixed(seconds < 10 * size ? 1 : 0)}${unit}`;
}

export function when(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return h("time", { datetime: time, title: time, class: "soft" }, seconds < 0 ? `in ${duration(-seconds)}` : `${duration(seconds)} ago`);
}

export function itemLink({ source, url }) {
  return h("a", { href: `#/item?${new URLSearchParams({ source, url })}` }, url.replace(/^https?:\/\//, ""));
}

export function difference(change) {
  if (!change.field) return pill(change.kind === "gone" ? "bad" : "", change.kind);
  const tags = { same: "span", removed: "del", added: "ins" };
  return [soft(change.field, " "), change.diff.map(([kind, text]) => h(tags[kind], {}, text))];
}

export class Unauthorized extends Error {}

export async function get(path, query = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(`dashboard/${path}?${new URLSearchParams(query)}`, { headers });
  if (reply.status === 401) throw new Unauthorized();
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error);
  return body;
}
