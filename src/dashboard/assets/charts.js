// The four charts over time. Each has its newest figures above it, or those under the pointer.

import { byId, element, setText } from "./dom.js";
import * as format from "./format.js";

const HEIGHT = 128;
const SHORTEST_SPAN_SECONDS = 30;
const MOST_POINTS = 900;
/** A chart that is scrolled out of view is drawn only this often. */
const UNSEEN_MS = 15000;
const HALF_A_LABEL = 24;

const CHARTS = [
  { id: "throughput", show: format.count, series: { read: "read", written: "to sinks" } },
  { id: "latency", show: format.duration, series: { p99: "p99", median: "median" } },
  { id: "lag", show: format.duration, series: { lag: "furthest behind" } },
  { id: "size", show: format.bytes, series: { memory: "in memory", spilled: "spilled" } },
];

// Steps that are round in seconds, minutes, hours, days and years.
const decades = (unit, from, to) =>
  Array.from({ length: to - from }, (_, place) => [1, 2, 5].map((it) => it * unit * 10 ** (from + place))).flat();
const TIME_STEPS = [...decades(1, -7, 1), 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200,
  ...decades(86400, 0, 2), ...decades(31557600, 0, 3)];

let points = [];
let colours;
const colour = (name) => () => (colours ??= getComputedStyle(document.body)).getPropertyValue(name);

class Chart {
  constructor({ id, show, series }) {
    Object.assign(this, { show, fields: Object.keys(series), isInView: true, drawn: 0 });
    this.figures = this.fields.map(() => element("b"));
    const labels = Object.values(series).map((label, place) => element("span", `series-${place}`, this.figures[place], label));
    this.when = element("time");
    const frame = element("div", "plot");
    byId(id).append(element("p", "figures", ...labels, this.when), frame);
    this.plot = new uPlot(this.options(), this.data(), frame);

    new ResizeObserver(() => this.plot.setSize({ width: frame.clientWidth, height: HEIGHT })).observe(frame);
    new IntersectionObserver((entries) => {
      this.isInView = entries.at(-1).isIntersecting;
      this.draw();
    }).observe(byId(id));
  }

  options() {
    const axis = { stroke: colour("--muted"), font: "11px system-ui, sans-serif", ticks: { show: false }, gap: 4 };
    const line = (place) => ({
      stroke: colour(`--series-${place}`),
      fill: place === 0 ? colour("--series-fill") : undefined,
      width: 1.5,
      // A figure between two gaps has no line.
      points: { show: false, size: 3, filter: (plot, series) => lonely(plot.data[series]) },
    });
    const times = (plot, ticks, _axis, space, step) => {
      const fits = (tick) => ((plot.scales.x.max - tick) / step) * space >= HALF_A_LABEL;
      return ticks.map((it) => (fits(it) ? format.clock(it).slice(0, step < 60 ? 8 : 5) : ""));
    };
    return {
      width: 300,
      height: HEIGHT,
      padding: [8, 4, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, sync: { key: "time" }, points: { size: 6 } },
      scales: {
        x: { time: false, range: (_, first, last) => [Math.min(first, last - SHORTEST_SPAN_SECONDS), last] },
        y: { range: (_, _least, most) => [0, most > 0 ? most * 1.1 : 1] },
      },
      axes: [
        { ...axis, size: 24, gap: 8, space: 72, incrs: TIME_STEPS, values: times, grid: { show: false } },
        {
          ...axis,
          size: 54,
          space: 19,
          ...(this.show === format.duration && { incrs: TIME_STEPS }),
          values: (_, ticks) => ticks.map((it) => (this.hasAny() || it === 0 ? this.show(it) : "")),
          grid: { stroke: colour("--line"), width: 1 },
        },
      ],
      series: [{}, ...this.fields.map((_, place) => line(place))],
      hooks: { setCursor: [() => this.showFigures()] },
    };
  }

  hasAny() {
    return points.some((point) => this.fields.some((field) => point[field] > 0));
  }

  data() {
    return [points.map((it) => it.time / 1000), ...this.fields.map((field) => points.map((it) => it[field]))];
  }

  draw() {
    if (!this.isInView && Date.now() - this.drawn < UNSEEN_MS) return;
    this.drawn = points.length > 0 ? Date.now() : 0;
    this.plot.setData(this.data());
    this.showFigures();
  }

  showFigures() {
    const pointed = points[this.plot?.cursor.idx];
    this.fields.forEach((field, place) => setText(this.figures[place], this.show((pointed ?? points.at(-1))?.[field])));
    setText(this.when, pointed ? format.clock(pointed.time / 1000) : "");
  }
}

function lonely(values) {
  const places = [...values.keys()].filter((it) => values[it] != null && values[it - 1] == null && values[it + 1] == null);
  return places.length > 0 ? places : null;
}

const charts = CHARTS.map((it) => new Chart(it));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => charts.forEach((it) => it.plot.redraw()));

export function addPoints(newer, isAnotherJob) {
  points = [...(isAnotherJob ? [] : points), ...newer].slice(-MOST_POINTS);
  charts.forEach((it) => it.draw());
}
