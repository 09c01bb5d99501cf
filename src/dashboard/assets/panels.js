// The diagnosis, and the tables under the graph.

import { byId, element, fill, setAttribute, setShare, setText, table } from "./dom.js";
import * as format from "./format.js";

const STAGES = ["alignment", "saving", "preparing", "syncing", "committing"];
const LISTED_CHECKPOINTS = 5;

export const sum = (items, field) => items.reduce((total, it) => total + it[field], 0);
export const most = (items, field) => Math.max(0, ...items.map((it) => it[field]));
export const load = (instance) => instance.busy + instance.waiting;

const figure = (title, field, show) => ({ title, text: (row) => show(row[field]) });
const optional = (title, field, show) => ({ ...figure(title, field, show), when: (row) => row[field] });
const words = (title, text, when) => ({ title, text, when, words: true });
const time = {
  title: "Busy",
  text: (row) => format.percent(row.busy),
  meter: (row) => [row.busy, row.backpressured],
};

/** Names and code are between backticks. */
function setSentence(target, sentence) {
  if (target.dataset.sentence === sentence) return;
  target.dataset.sentence = sentence;
  const parts = sentence.split(/`([^`]*)`/);
  target.replaceChildren(...parts.map((part, place) => (place % 2 ? element("code", "", part) : part)));
}

export function showDiagnoses({ diagnoses, status, lastFailure }) {
  const calm = { fault: "healthy", problem: "The diagnosis finds nothing wrong.", remedy: "" };
  const shown = diagnoses.length > 0 || status !== "ready" ? [...diagnoses] : [calm];
  if (lastFailure) {
    const failure = { fault: "last_failure", problem: lastFailure, remedy: "" };
    if (status === "ready") shown.push(failure);
    else shown.unshift(status === "stopped" ? failure : { ...failure, fault: "failure" });
  }
  const make = () => element("li", "", element("b"), element("p", "", element("span"), " ", element("span", "remedy")));
  fill(byId("diagnoses"), shown, make, (item, { fault, problem, remedy }) => {
    setAttribute(item, "data-fault", fault);
    setText(item.firstChild, fault.replaceAll("_", " "));
    setSentence(item.lastChild.firstChild, problem);
    setSentence(item.lastChild.lastChild, remedy);
  });
}

export function showOperator({ operators }, id) {
  const operator = operators[id];
  setSentence(byId("operator-title"), operator ? `${operator.label}, by worker` : "");
  // Keys are sampled in the exchange, but it is the operator behind it that they overload.
  const sampled = [id, ...(operator?.inputs ?? [])].flatMap((it) => operators[it]?.instances ?? []);
  const keysOn = (worker) => sampled.find((it) => it.worker === worker && it.hotKeys.length > 0)?.hotKeys ?? [];
  const hotKeys = (row) => keysOn(row.worker).slice(0, 3).map((it) => `${it.key} (${format.percent(it.share)})`).join(", ");
  const isKind = (kind) => () => operator.kind === kind;
  table(byId("operator"), [
    words("Worker", (row) => String(row.worker)),
    time,
    optional("Waiting", "waiting", format.percent),
    figure("Backpressured", "backpressured", format.percent),
    optional("In", "recordsIn", format.exact),
    { ...figure("In a second", "in", format.count), when: (row) => row.recordsIn },
    optional("Out", "recordsOut", format.exact),
    { ...figure("Out a second", "out", format.count), when: (row) => row.recordsOut },
    { ...figure("Ring fill", "ring", format.percent), when: isKind("exchange") },
    optional("Late", "late", format.count),
    optional("Dead letters", "deadLetters", format.count),
    optional("Keys", "keys", format.count),
    optional("Memory", "memory", format.bytes),
    optional("Watermark (UTC)", "watermark", format.utc),
    optional("Lag", "lag", format.duration),
    words("Slowest partition", (row) => row.slowestPartition ?? "–", (row) => row.slowestPartition),
    words("Hot keys", (row) => hotKeys(row) || "–", hotKeys),
  ], operator?.instances ?? []);
}

export function showWorkers({ workers, operators }, chosen) {
  const rows = workers.map((worker, index) => ({ ...worker, index, own: [] }));
  for (const { name, label, kind, instances } of operators) {
    // Only the label says which map it is.
    const told = ["transform", "event_time"].includes(kind) ? label.replaceAll("`", "") : name;
    for (const it of instances) rows[it.worker].own.push({ ...it, name: told, kind });
  }
  const busiest = (row) => row.own.reduce((a, b) => (load(b) > (a ? load(a) : 0.005) ? b : a), null)?.name ?? "–";
  table(byId("workers"), [
    words("Worker", (row) => String(row.index)),
    words("Core", (row) => String(row.core ?? "any")),
    time,
    words("Busiest in", busiest),
    { title: "Reads", text: (row) => format.rate(sum(row.own.filter((it) => it.kind === "source"), "out")) },
    { title: "State", text: (row) => format.bytes(sum(row.own, "memory")) },
    optional("Spilled", "spilled", format.bytes),
  ], rows);
  for (const line of byId("workers").tBodies[0].rows) line.classList.toggle("chosen", line.sectionRowIndex === chosen);
}

export function showStates({ operators }) {
  const rows = operators.filter((it) => it.state).map(({ state, instances }) => {
    const fields = ["keys", "spilledKeys", "memory", "timers", "expired", "late"];
    return { ...state, ...Object.fromEntries(fields.map((field) => [field, sum(instances, field)])) };
  });
  showSection("states", [
    words("Name", (row) => row.name),
    figure("Keys", "keys", format.count),
    optional("Spilled keys", "spilledKeys", format.count),
    figure("Memory", "memory", format.bytes),
    optional("Timers", "timers", format.count),
    optional("Expired", "expired", format.count),
    optional("Late", "late", format.count),
    words("Expires", (row) => (row.expires ? "yes" : "never")),
  ], rows);
}

export function showOwn({ counters, gauges }) {
  const columns = [words("Name", (row) => row.name), figure("Value", "value", format.exact), figure("Rate", "rate", format.rate)];
  showSection("own", columns, [...counters, ...gauges]);
}

function showSection(id, columns, rows) {
  byId(id).closest("section").toggleAttribute("hidden", rows.length === 0);
  table(byId(id), columns, rows);
}

const outcome = (it) => (it.outcome.failed === undefined ? it.outcome.replace("_", " ") : `failed: ${it.outcome.failed}`);

function bar(checkpoint) {
  const { id, duration, stages, written } = checkpoint;
  const made = element("i", checkpoint.outcome.failed === undefined ? checkpoint.outcome : "failed");
  made.title = `Checkpoint ${id}: ${format.duration(duration)}, ${format.bytes(written)}, ${outcome(checkpoint)}`;
  made.style.setProperty("--seconds", duration);
  let passed = 0;
  STAGES.forEach((stage, place) => setShare(made, `${stage}-end`, (passed += stages[place]) / (duration || 1)));
  return made;
}

/** By what each shows. Only the newest are new in a refresh. */
const bars = new Map();

function showBars(recent) {
  const [chart, longest] = [byId("checkpoint-bars"), most(recent, "duration")];
  setAttribute(chart, "data-longest", format.duration(longest));
  chart.style.setProperty("--longest", longest || 1);
  const wanted = new Map(recent.map((it) => [`${it.id} ${it.began} ${it.duration} ${outcome(it)}`, it]));
  for (const [key, shown] of bars) if (!wanted.has(key) && bars.delete(key)) shown.remove();
  for (const [key, it] of wanted) if (!bars.has(key)) bars.set(key, chart.appendChild(bar(it)));
}

export function showCheckpoints({ checkpoints: { completed, failed, stored, recent } }) {
  const summary = `${format.exact(completed)} completed, ${format.exact(failed)} failed, ${format.bytes(stored)} stored`;
  setText(byId("checkpoint-summary"), recent.length > 0 ? summary : "none yet; they need a state directory");
  byId("checkpoint-history").toggleAttribute("hidden", recent.length === 0);
  showBars(recent);

  // The last failure stays in the list for as long as it is in the chart.
  const failure = recent.findLast((it) => it.outcome.failed !== undefined);
  const listed = recent.filter((it, place) => it === failure || place >= recent.length - LISTED_CHECKPOINTS);
  table(byId("checkpoint-table"), [
    words("Id", (row) => String(row.id)),
    figure("Began", "began", format.clock),
    figure("Took", "duration", format.duration),
    { title: "Aligned in", text: (row) => format.duration(row.stages[0]) },
    figure("Wrote", "written", format.bytes),
    words("Outcome", outcome),
  ], listed.reverse());
}
