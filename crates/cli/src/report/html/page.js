// @ts-check
"use strict";

/** @typedef {{task: number, verdict: string, start: number, duration: number}} HostRun */
/** @typedef {{name: string, runs: HostRun[]}} Host */

const AXIS_HEIGHT = 22;
const TALLEST_CANVAS = 16000;
const MOST_OPENED = 100;
const TROUBLE = ["failed", "unreachable", "unfinished", "ignored", "rescued"];
/** @type {Record<string, string>} */
const COLOURS = { ok: "--ok", changed: "--changed", ignored: "--ignored", rescued: "--ignored" };

/** @param {string} selector @returns {any} */
const find = (selector) => document.querySelector(selector);
/** @param {number} task @returns {HTMLDetailsElement} */
const rowOf = (task) => find(`#t${task}`);

/** @returns {{duration: number, hosts: Host[]}} */
function readFigures() {
  const { duration, verdicts, hosts, lanes } = JSON.parse(find("#figures").textContent);
  /** @type {(name: string, index: number) => Host} */
  const host = (name, index) => {
    const runs = [];
    for (let at = 0; at < lanes[index].length; at += 4) {
      const [task, verdict, start, duration] = lanes[index].slice(at, at + 4);
      runs.push({ task, verdict: verdicts[verdict], start, duration });
    }
    return { name, runs };
  };
  const byName = new Intl.Collator(undefined, { numeric: true });
  /** @type {Host[]} */
  const all = hosts.map(host);
  return { duration: Math.max(duration, 1), hosts: all.sort((a, b) => byName.compare(a.name, b.name)) };
}

/** @param {number} milliseconds */
function clock(milliseconds) {
  const seconds = milliseconds / 1000;
  if (seconds < 60) return `${+seconds.toFixed(3)} s`;
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

class Timeline {
  /** @param {Host[]} hosts @param {number} duration */
  constructor(hosts, duration) {
    this.hosts = hosts;
    this.duration = duration;
    this.lane = Math.max(1, Math.min(hosts.length > 20 ? 14 : 20, TALLEST_CANVAS / hosts.length));
    this.left = 0;
    this.scale = 1;
    /** @type {HTMLCanvasElement} */
    this.canvas = find("canvas");
    this.canvas.onmousemove = (event) => this.describe(event);
    this.canvas.onclick = (event) => {
      const { run } = this.under(event);
      if (run) location.hash = `t${run.task}`;
    };
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
    find("#pointed").textContent = "Point at a task for its name; click to go to it.";
    // The first drawing may bring a scroll bar, which takes some of the width.
    this.canvas.style.height = `${AXIS_HEIGHT + hosts.length * this.lane}px`;
    this.draw();
  }

  draw() {
    const width = find("#timeline").clientWidth;
    const height = AXIS_HEIGHT + this.hosts.length * this.lane;
    const ratio = Math.min(devicePixelRatio, TALLEST_CANVAS / height);
    Object.assign(this.canvas, { width: width * ratio, height: height * ratio });
    this.canvas.style.width = `${width}px`;
    const pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    const style = getComputedStyle(document.body);
    pen.scale(ratio, ratio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    const widest = this.hosts.reduce((most, { name }) => Math.max(most, pen.measureText(name).width), 0);
    this.left = Math.min(widest + 12, width / 3);
    this.scale = (width - this.left - 4) / this.duration;

    this.drawAxis(pen, style, height);
    this.hosts.forEach(({ name, runs }, index) => {
      const top = AXIS_HEIGHT + index * this.lane;
      pen.fillStyle = style.getPropertyValue("--ink");
      if (this.lane >= 12) pen.fillText(name, 0, top + this.lane / 2, this.left - 8);
      // Trouble is drawn last and wider, so that no neighbour hides it.
      for (const troubled of [false, true]) {
        for (const { verdict, start, duration } of runs) {
          if (TROUBLE.includes(verdict) !== troubled) continue;
          const length = Math.max(duration * this.scale - 1, troubled ? 3 : 0.5);
          pen.fillStyle = style.getPropertyValue(COLOURS[verdict] ?? "--failed");
          pen.fillRect(this.left + start * this.scale, top + this.lane * 0.15, length, this.lane * 0.7);
        }
      }
    });
  }

  /** @param {CanvasRenderingContext2D} pen @param {CSSStyleDeclaration} style @param {number} height */
  drawAxis(pen, style, height) {
    const steps = [1, 5, 20, 100, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5];
    const step = steps.find((it) => it * this.scale >= 70) ?? this.duration / 8;
    for (let time = 0; time < this.duration; time += step) {
      const x = this.left + time * this.scale;
      pen.fillStyle = style.getPropertyValue("--rule");
      pen.fillRect(x, 4, 1, height);
      pen.fillStyle = style.getPropertyValue("--faint");
      const label = clock(time);
      const room = this.left + this.duration * this.scale - x - 4;
      if (pen.measureText(label).width <= room) pen.fillText(label, x + 4, 10);
    }
  }

  /** @param {MouseEvent} event @returns {{host?: Host, run?: HostRun}} */
  under({ offsetX, offsetY }) {
    const host = this.hosts[Math.floor((offsetY - AXIS_HEIGHT) / this.lane)];
    const time = (offsetX - this.left) / this.scale;
    const slack = 2 / this.scale;
    const near = (host?.runs ?? []).filter(
      ({ start, duration }) => start - slack <= time && time <= start + duration + slack,
    );
    near.sort((a, b) => b.duration - a.duration);
    return { host, run: near.find(({ verdict }) => TROUBLE.includes(verdict)) ?? near[0] };
  }

  /** @param {MouseEvent} event */
  describe(event) {
    const { host, run } = this.under(event);
    if (!host || !run) return;
    const name = rowOf(run.task).querySelector("b")?.textContent;
    find("#pointed").textContent = `${host.name} · ${name} · ${run.verdict} · ${clock(run.duration)}`;
  }
}

/** @param {Host[]} hosts */
function enableFilter(hosts) {
  const form = find("#filter");
  hosts.forEach(({ name }, index) => form.host.add(new Option(name, String(index))));
  const rows = [...document.querySelectorAll("details")].map((element) => ({
    element,
    text: element.textContent?.toLowerCase() ?? "",
    verdicts: [...element.querySelectorAll("summary i")].map((count) => count.className),
    hasDiff: element.querySelector(".diff") !== null,
  }));

  const apply = () => {
    const words = form.text.value.toLowerCase().split(/\s+/);
    const host = form.host.value === "" ? undefined : hosts[form.host.value];
    const own = new Map(host?.runs.map(({ task, verdict }) => [`t${task}`, [verdict]]));
    const kind = form.kind.value;
    let shown = 0;
    for (const { element, text, verdicts: ofAll, hasDiff } of rows) {
      const verdicts = host ? (own.get(element.id) ?? []) : ofAll;
      /** @type {Record<string, boolean>} */
      const kinds = {
        all: true,
        ran: verdicts.some((verdict) => verdict !== "skipped"),
        changed: verdicts.includes("changed"),
        diff: hasDiff && verdicts.includes("changed"),
        failed: verdicts.some((verdict) => TROUBLE.includes(verdict)),
      };
      element.hidden = !(kinds[kind] && words.every((/** @type {string} */ it) => text.includes(it)));
      if (element.hidden) continue;
      shown += 1;
      if ((kind === "diff" || kind === "failed") && shown <= MOST_OPENED) element.open = true;
    }
    for (const play of document.querySelectorAll(".play")) {
      play.toggleAttribute("hidden", !play.querySelector("details:not([hidden])"));
    }
    form.count.value = `${shown} of ${rows.length}`;
  };
  form.oninput = apply;
  form.onsubmit = () => false;
  form.hidden = false;
  apply();
}

/** A link may lead to a task that the filter hides. */
function revealTarget() {
  const row = document.getElementById(location.hash.slice(1));
  if (!(row instanceof HTMLDetailsElement)) return;
  row.parentElement?.removeAttribute("hidden");
  Object.assign(row, { hidden: false, open: true }).scrollIntoView();
}

if (find("#figures")) {
  const { hosts, duration } = readFigures();
  new Timeline(hosts, duration);
  enableFilter(hosts);
}
addEventListener("hashchange", revealTarget);
revealTarget();
