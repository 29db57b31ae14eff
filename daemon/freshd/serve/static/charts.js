// Widths are percentages and heights are pixels, so a chart fits any card and its text keeps its size.

import { count, duration, h } from "./dom.js";

const percent = (share) => `${(100 * share).toFixed(2)}%`;
const label = (share, y, text) =>
  h("text", { x: percent(share), y, "text-anchor": share === 0 ? "start" : share === 1 ? "end" : "middle" }, text);
const rule = (y) => h("line", { x1: 0, x2: "100%", y1: y, y2: y });
const chart = (height, description, ...marks) =>
  h("svg", { class: "chart", height: height + 18, role: "img", "aria-label": description }, rule(height), marks);
const bar = (at, of, top, height, tone, tip) =>
  h("rect", { x: percent(at / of), width: percent(0.82 / of), y: top, height, rx: 1.5, class: tone }, h("title", {}, tip));
const ago = (seconds) => `${duration(Math.max(Date.now() / 1000 - seconds, 0))} ago`;

export function ageChart(tier) {
  const height = 72, half = tier.histogram.length / 2, tallest = Math.max(...tier.histogram);
  const age = (bin) => duration((bin / half) * tier.max_age_seconds);
  const bars = tier.histogram.map((n, bin) => {
    const size = Math.max((n / tallest) * height, 2);
    return n > 0 && bar(bin, 2 * half, height - size, size, bin < half ? "good" : "bad", `${count(n)} from ${age(bin)} old`);
  });
  return chart(
    height, `Ages in ${tier.tier}: ${tier.fresh} within ${age(half)}, and ${tier.stale} older`, bars,
    h("line", { x1: "50%", x2: "50%", y1: 0, y2: height, class: "limit" }),
    label(0, height + 15, "0"), label(0.5, height + 15, `max age ${age(half)}`), label(1, height + 15, "stale"),
  );
}

export function workChart(timeline, series) {
  const height = 150, slots = Math.max(timeline.bars.length, 12);
  const tallest = Math.max(1, ...timeline.bars.map((tally) => series.reduce((sum, it) => sum + it.of(tally), 0)));
  const bars = timeline.bars.map((tally, at) => {
    let top = height;
    return series.map((it) => {
      const size = (it.of(tally) / tallest) * (height - 16);
      top -= size;
      return size > 0 && bar(at, slots, top, size, it.tone, `${count(it.of(tally))} ${it.name}`);
    });
  });
  return chart(
    height, "Checks over time, by what answered them", rule(16), label(0, 10, `${count(tallest)} in ${duration(timeline.span)}`), bars,
    label(0, height + 15, ago(timeline.bars[0].at)), slots === timeline.bars.length && label(1, height + 15, "latest"),
  );
}

// A number's history as steps. Points are [milliseconds, value], oldest first.
export function valueChart(name, points) {
  const height = 90, start = points[0][0], span = Math.max(Date.now() - start, 1), values = points.map(([, value]) => value);
  const low = Math.min(...values), high = Math.max(...values);
  const x = (time) => percent((time - start) / span);
  const y = (value) => (high === low ? height / 2 : height - 20 - ((value - low) / (high - low)) * (height - 38));
  const steps = points.map(([time, value], at) => {
    const [until, next] = points[at + 1] ?? [start + span, value];
    return [
      h("line", { x1: x(time), x2: x(until), y1: y(value), y2: y(value), class: "step" }),
      h("line", { x1: x(until), x2: x(until), y1: y(value), y2: y(next), class: "step" }),
      h("circle", { cx: x(time), cy: y(value), r: 3.5, class: "blue" }, h("title", {}, `${value}, ${ago(time / 1000)}`)),
    ];
  });
  return chart(
    height, `${name} over time, from ${low} to ${high}`, steps, high > low && [label(0, 10, high), label(0, height - 4, low)],
    label(0, height + 15, ago(start / 1000)), label(1, height + 15, "now"),
  );
}

export function checkChart(checks, toneOf) {
  const start = Date.parse(checks.at(-1).at), span = Math.max(Date.now() - start, 1);
  const dots = checks.map((it) =>
    h("circle", { cx: percent((Date.parse(it.at) - start) / span), cy: 10, r: 4.5, class: toneOf(it) || "slate" }, h("title", {}, it.result)));
  return chart(22, "Checks over time", dots, label(0, 37, ago(start / 1000)), label(1, 37, "now"));
}
