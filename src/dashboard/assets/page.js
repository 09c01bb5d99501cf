// Asks for each new sample, and says so when there are no more.

import { addPoints } from "./charts.js";
import { byId, element, fill, setAttribute, setText } from "./dom.js";
import * as format from "./format.js";
import { showGraph } from "./graph.js";
import * as panels from "./panels.js";

const PATIENCE_MS = 8000;
const RETRY_MS = 2000;
/** A tab that is out of sight asks only this often, to keep its title true. */
const HIDDEN_MS = 30000;

const UNCHOSEN = { operator: null, worker: null, isByHand: false };
const chosen = { ...UNCHOSEN };
let job = null;
let began = null;
/** The time of the newest sample, in milliseconds by the server's clock. */
let newest = 0;
let hasEnded = false;

/** The one that a diagnosis names. Or else the one that is shown, or at first the busiest. */
function operatorOfNote({ operators, diagnoses }) {
  const busy = (it) => panels.most(it.instances, "busy");
  const blamed = diagnoses.find((it) => it.operator !== null)?.operator;
  return blamed ?? chosen.operator ?? operators.toSorted((a, b) => busy(b) - busy(a))[0]?.id;
}

function show() {
  const { operators, workers, diagnoses, restarts } = job;
  const name = operators.filter((it) => it.kind === "source").map((it) => it.name).join(", ") || "Swiftrill";
  setText(byId("title"), name);
  showStatus(job.status, diagnoses.length > 0 ? format.plural(diagnoses.length, "fault") : job.status);
  const summary = [`up ${format.uptime(job.uptime)}`, format.plural(workers.length, "worker"), format.plural(restarts, "restart")];
  setText(byId("summary"), summary.join(" · "));
  fill(byId("worker"), ["", ...workers.keys()], () => element("option"), (option, index) => {
    setAttribute(option, "value", index);
    setText(option, index === "" ? "All workers" : `Worker ${index}`);
  });
  byId("worker").value = chosen.worker ?? "";

  if (!chosen.isByHand) chosen.operator = operatorOfNote(job);
  byId("detail").classList.toggle("in-sight", chosen.isByHand);
  panels.showDiagnoses(job);
  showGraph(job, chosen);
  panels.showOperator(job, chosen.operator);
  panels.showWorkers(job, chosen.worker);
  panels.showCheckpoints(job);
  panels.showStates(job);
  panels.showOwn(job);
}

function showStatus(status, inTab) {
  setText(byId("status"), status);
  setAttribute(byId("status"), "data-status", status);
  setText(document.querySelector("title"), `${byId("title").textContent}: ${inTab}`);
}

function showGone(sentence) {
  document.body.classList.toggle("gone", sentence !== "");
  byId("gone").toggleAttribute("hidden", sentence === "");
  setText(byId("gone"), sentence);
}

/** Most exchanges are called key_by, and some have the name of what they feed. */
function tellApart(operators) {
  for (const exchange of operators.filter((it) => it.kind === "exchange")) {
    const fed = operators.find((it) => it.inputs.includes(exchange.id));
    if (!fed) continue;
    exchange.name = `${exchange.name === fed.name ? "exchange" : exchange.name} → ${fed.name}`;
    exchange.label = `the exchange to ${fed.label}`;
  }
}

function take(answer) {
  const isAnotherJob = answer.began !== began;
  if (isAnotherJob) Object.assign(chosen, UNCHOSEN);
  ({ began, job } = answer);
  tellApart(job.operators);
  newest = answer.points.at(-1)?.time ?? (isAnotherJob ? 0 : newest);
  hasEnded = ["stopped", "failed"].includes(job.status);
  document.querySelector("main").removeAttribute("hidden");
  addPoints(answer.points, isAnotherJob);
  show();
  const cause = job.status === "failed" ? " The program that ran it has the whole error." : "";
  showGone(hasEnded ? `The job ${job.status} at ${format.clock(newest / 1000)}.${cause} These are its last figures.` : "");
}

function miss() {
  if (hasEnded) return;
  const since = job ? ` since ${format.clock(newest / 1000)}. These are its last figures` : "";
  showStatus("gone", "gone");
  showGone(`The job has gone away: there has been no answer${since}. The page keeps trying.`);
}

async function ask() {
  const response = await fetch(`live?after=${newest}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  return response.ok ? response.json() : null;
}

function choose(choice) {
  Object.assign(chosen, choice);
  show();
}

byId("graph").addEventListener("click", ({ target }) => {
  const node = target.closest(".node");
  if (node) choose({ operator: Number(node.value), isByHand: true });
});
byId("worker").addEventListener("change", ({ target }) => choose({ worker: target.value ? Number(target.value) : null }));
byId("workers").addEventListener("click", ({ target }) => {
  const index = target.closest("tbody tr")?.sectionRowIndex;
  if (index !== undefined) choose({ worker: index === chosen.worker ? null : index });
});

/** It ends early if the tab comes into sight. */
function pause(milliseconds) {
  return new Promise((resolve) => {
    document.onvisibilitychange = resolve;
    setTimeout(resolve, milliseconds);
  });
}

async function follow() {
  for (;;) {
    // A crowded server hangs up on its oldest connection, so one failure says little.
    const answer = await ask().catch(ask).catch(() => null);
    if (answer) take(answer);
    else miss();
    if (document.hidden) await pause(HIDDEN_MS);
    else if (!answer) await pause(RETRY_MS);
  }
}

follow();
