// The job graph: a box for each chain, in columns from the sources to the sinks. CSS places the
// boxes, and the edges are drawn from where they end up, so only a new shape or size redraws them.

import { byId, element, setAttribute, setShare, setText } from "./dom.js";
import * as format from "./format.js";
import { load, most, sum } from "./panels.js";

const KINDS = { source: "source", exchange: "exchange", stateful: "state", sink: "sink" };
/** With more operators in a column, each gets one line. */
const MOST_IN_FULL = 8;
const LANE = 7;
const CORNER = 5;

const graph = byId("graph");
const drawing = svg("svg", { "aria-hidden": true });
let shape = "";
let nodes = [];
let edges = [];
new ResizeObserver(drawEdges).observe(graph);

function svg(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** Columns of boxes of operators. A chain that an exchange leads back into has two boxes. */
function arrange(operators) {
  const boxes = new Map();
  const boxOf = [];
  for (const { id, inputs, chain } of operators) {
    const depths = inputs.filter((it) => it < id).map((it) => boxOf[it].column + (operators[it].kind === "exchange"));
    const column = Math.max(0, ...depths);
    const key = `${column} ${chain}`;
    if (!boxes.has(key)) boxes.set(key, { column, chain, members: [], feeds: new Set() });
    boxOf[id] = boxes.get(key);
    boxOf[id].members.push(operators[id]);
    for (const input of inputs.filter((it) => it < id && boxOf[it] !== boxOf[id])) boxOf[input].feeds.add(boxOf[id]);
  }
  // A box goes next to the first that it feeds, which keeps edges short.
  for (const box of [...boxes.values()].sort((a, b) => b.column - a.column)) {
    if (box.feeds.size > 0) box.column = Math.max(box.column, Math.min(...[...box.feeds].map((it) => it.column)) - 1);
  }
  const columns = [];
  for (const box of boxes.values()) (columns[box.column] ??= []).push(box);
  return columns.filter(Boolean);
}

/** Follows each branch to its end before the next, so that most edges join neighbours. */
function inBranches(members) {
  const waiting = new Map(members.map((it) => [it.id, it]));
  const ordered = [];
  const visit = (operator) => {
    if (operator.inputs.some((it) => it < operator.id && waiting.has(it)) || !waiting.delete(operator.id)) return;
    ordered.push(operator);
    members.filter((it) => it.inputs.includes(operator.id)).forEach(visit);
  };
  members.forEach(visit);
  return ordered;
}

function build(operators) {
  nodes = operators.map(({ id, name, label, kind }) => {
    const [rate, state] = [element("span", "rate"), element("span", "load")];
    const tag = element("span", "kind", KINDS[kind] ?? "");
    const button = element("button", `node ${kind}`, element("bdi", "name", name), tag, rate, state);
    Object.assign(button, { title: label.replaceAll("`", ""), value: id });
    return { button, rate, state };
  });
  const line = ({ kind }) => svg("path", { class: kind === "exchange" ? "dashed" : "", "marker-end": "url(#arrow)" });
  edges = operators.flatMap(({ id, inputs }) =>
    inputs.map((it) => ({ from: nodes[it].button, to: nodes[id].button, line: line(operators[it]) })));
  const box = ({ chain, members }) =>
    element("div", "chain", element("h4", "", `chain ${chain}`), ...inBranches(members).map((it) => nodes[it.id].button));
  const columns = arrange(operators);
  graph.classList.toggle("dense", columns.some((boxes) => boxes.flatMap((it) => it.members).length > MOST_IN_FULL));
  graph.replaceChildren(...columns.map((boxes) => element("div", "column", ...boxes.map(box))), drawing);
  drawEdges();
}

function drawEdges() {
  const origin = graph.getBoundingClientRect();
  const place = (target) => {
    const { left, right, top, bottom } = target.getBoundingClientRect();
    const [x, y] = [origin.left, origin.top];
    return { left: left - x, right: right - x, top: top - y, bottom: bottom - y, middle: (top + bottom) / 2 - y };
  };
  const lanes = new Lanes();
  for (const { from, to, line } of edges) line.setAttribute("d", rounded(route(from, to, place, lanes)));
  const arrow = svg("marker", { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 6, markerHeight: 8, refX: 5.5, refY: 4, orient: "auto" });
  arrow.append(svg("path", { d: "M0 .5 6 4 0 7.5z" }));
  drawing.replaceChildren(arrow, ...edges.map((it) => it.line));
}

/** Keeps lines apart that run side by side. Those from one operator share a lane. */
class Lanes {
  taken = [];

  take(gutter, owner, ends) {
    const [start, end] = ends.toSorted((a, b) => a - b);
    const others = this.taken.filter((it) => it.gutter === gutter && it.owner !== owner && it.start <= end && start <= it.end);
    let lane = 0;
    while (others.some((it) => it.lane === lane)) lane += 1;
    this.taken.push({ gutter, owner, start, end, lane });
    return lane * LANE;
  }
}

/** The corners of an edge. */
function route(from, to, place, lanes) {
  const [a, b] = [place(from), place(to)];
  const [ownColumn, column] = [from, to].map((it) => it.closest(".column"));
  const [exit, entry] = [place(ownColumn).right + 10, place(column).left - 10];
  if (from.nextSibling === to) return [[a.left + 22, a.bottom], [a.left + 22, b.top]];
  if (Math.abs(a.left - b.left) < 1 && from.parentNode === to.parentNode) {
    const x = a.left - 12 - lanes.take(from.parentNode, from, [a.middle, b.middle]);
    return [[a.left, a.middle + 6], [x, a.middle + 6], [x, b.middle], [b.left, b.middle]];
  }
  // On a narrow screen the columns are stacked.
  if (Math.abs(a.left - b.left) < 1) {
    const x = exit + lanes.take(Math.round(exit), from, [a.middle, b.middle]);
    return [[a.right, a.middle + 6], [x, a.middle + 6], [x, b.middle - 6], [b.right, b.middle - 6]];
  }
  if (ownColumn.nextSibling === column) {
    const x = exit + lanes.take(Math.round(exit), from, [a.middle, b.middle]);
    return [[a.right, a.middle], [x, a.middle], [x, b.middle], [b.left, b.middle]];
  }
  // Over the top of the columns between.
  const y = 10 - (lanes.take(graph, from, [exit, entry]) % (2 * LANE));
  const [out, into] = [exit + lanes.take(Math.round(exit), from, [y, a.middle]), entry - lanes.take(column, from, [y, b.middle])];
  return [[a.right, a.middle], [out, a.middle], [out, y], [into, y], [into, b.middle], [b.left, b.middle]];
}

function rounded(corners) {
  const towards = ([x, y], [toX, toY]) => {
    const step = (gap) => Math.sign(gap) * Math.min(CORNER, Math.abs(gap) / 2);
    return [x + step(toX - x), y + step(toY - y)];
  };
  const bend = (corner, place) => `L${towards(corner, corners[place])} Q${corner} ${towards(corner, corners[place + 2])}`;
  return `M${corners[0]} ${corners.slice(1, -1).map(bend).join(" ")} L${corners.at(-1)}`;
}

/** Over all workers, the rates add up and the shares are the highest. */
export function showGraph({ operators, diagnoses }, chosen) {
  const newShape = JSON.stringify(operators.map((it) => [it.name, it.label, it.kind, it.chain, it.inputs]));
  if (newShape !== shape) build(operators);
  shape = newShape;
  for (const { id, kind, instances } of operators) {
    const { button, rate, state } = nodes[id];
    const shown = instances.filter((it) => chosen.worker === null || it.worker === chosen.worker);
    const [busy, waiting, backpressured] = ["busy", "waiting", "backpressured"].map((it) => most(shown, it));
    const working = Math.max(0, ...shown.map(load));
    const isBlocked = backpressured > Math.max(working, 0.1);
    const [share, word] = isBlocked ? [backpressured, "backpressured"] : waiting > busy ? [waiting, "waiting"] : [busy, "busy"];
    setText(rate, shown.length > 0 ? format.rate(sum(shown, kind === "source" ? "out" : "in")) : "");
    setText(state, shown.length > 0 ? format.percent(share) : "–");
    setAttribute(state, "data-word", shown.length > 0 ? word : "not on this worker");
    setShare(button, "heat", Math.round((isBlocked ? backpressured : Math.min(working, 1)) * 20) / 20);
    button.classList.toggle("blocked", isBlocked);
    button.classList.toggle("absent", shown.length === 0);
    button.classList.toggle("blamed", diagnoses.some((it) => it.operator === id));
    setAttribute(button, "aria-pressed", id === chosen.operator);
  }
  const pressed = nodes[chosen.operator]?.button;
  for (const { from, to, line } of edges) line.classList.toggle("chosen", from === pressed || to === pressed);
}
