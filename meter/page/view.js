// Draws a decision. Everything is set as text, never as markup.

import { limits, settings } from "./shared.js";

const { sigma, weights, tau, clarifyAt, directBelow } = settings;
const heaviest = Math.max(weights.scope + weights.depth + weights.ambiguity, tau);
const GAUGES = {
  scope: { max: Math.max(1, sigma.scope.p99) },
  depth: { max: limits.depth, mark: directBelow, rule: `direct below ${directBelow}` },
  ambiguity: { max: 1, mark: clarifyAt, rule: `clarify from ${clarifyAt}` },
  total: { max: heaviest, mark: tau, rule: `decompose above τ\u00a0=\u00a0${tau}` },
};

const find = (selector) => document.querySelector(selector);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

for (const [name, { max, mark, rule }] of Object.entries(GAUGES)) {
  const gauge = find(`#${name}`);
  gauge.querySelector("h3").after(find("#dial").content.cloneNode(true));
  const dial = gauge.querySelector(".dial");
  Object.assign(dial, { ariaLabel: name, ariaValueMax: max, ariaValueNow: 0 });
  if (rule) {
    dial.style.setProperty("--mark", mark / max);
    gauge.querySelector(".rule").textContent = rule;
  } else {
    dial.querySelector(".mark").remove();
  }
}

export function show({ route, reason, decidedBy, trace }) {
  document.body.dataset.route = route;
  find("#route").textContent = route;
  find("#reason").textContent = reason;
  for (const item of find("#routes").children) item.ariaCurrent = item.dataset.route === route;

  const values = trace ? { ...trace.raw, total: trace.complexity.total } : {};
  for (const name of Object.keys(GAUGES)) showGauge(name, values[name], name === decidedBy);

  find("#skipped").hidden = Boolean(trace);
  find("#trace").hidden = !trace;
  if (trace) showTrace(trace);
}

function showGauge(name, value, decides) {
  const dial = find(`#${name} .dial`);
  const share = Math.min((value ?? 0) / GAUGES[name].max, 1);
  dial.style.setProperty("--share", share);
  dial.ariaValueNow = value ?? 0;
  dial.ariaValueText = value?.toFixed(2) ?? "not scored";
  dial.querySelector("b").textContent = value?.toFixed(2) ?? "–";
  find(`#${name}`).classList.toggle("decides", decides);
}

function showTrace({ raw, sigma, complexity, tokens, cues, flags, ms }) {
  const rows = Object.keys(weights).map((signal) => {
    const numbers = [raw, sigma, weights, complexity].map((column) => column[signal].toFixed(3));
    return element("tr", element("th", signal), ...numbers.map((n) => element("td", n)));
  });
  find("#signals").replaceChildren(...rows);
  find("#sum").textContent = complexity.total.toFixed(3);

  const list = (id, items) =>
    find(id).replaceChildren(...(items.length ? items.map((i) => element("code", i)) : ["none"]));
  list("#tokens", tokens);
  list("#cues", cues.map(({ kind, text }) => `${kind} “${text}”`));
  list("#flags", flags);
  find("#time").textContent = `${ms.toFixed(1)} ms in this browser`;
}
