// Elements, scales and marks that the figures share. Names only ever become text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("patterns").namespaceURI, tag), attributes, children);

const picture = (width, height, label) =>
  svg("svg", {
    width,
    height,
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": label,
  });
const text = (x, y, content, anchor = "start", more = {}) =>
  svg("text", { x, y, "text-anchor": anchor, "dominant-baseline": "central", ...more }, content);
const inside = (x, y, content) => text(x, y, content, "middle", { class: "inside" });
const upended = (x, y, content, anchor = "end") =>
  text(x, y, content, anchor, { transform: `rotate(-90 ${x} ${y})` });
const line = (x1, y1, x2, y2, kind) => svg("line", { x1, y1, x2, y2, class: kind });
const box = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;
const dot = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const triangle = (x, y, r) => `M${x} ${y - r}l${r} ${1.8 * r}h${-2 * r}z`;

const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const share = (sample, type) => data.millionths[sample][type.column] / 1e6;
const percent = (value, digits = 1) => (value == null ? "–" : `${(100 * value).toFixed(digits)}%`);
const roundPercent = (value) => `${+(100 * value).toPrecision(6)}%`;
const numberFormat = new Intl.NumberFormat("en", { maximumSignificantDigits: 10 });
const number = (value) => (value == null ? "–" : numberFormat.format(value));

/** A sample's `lower`, `upper`, `spread` or `true_proportion`, or null. */
function extra(name, sample, type) {
  const value = data.basisPoints[name]?.[sample][type.column];
  return value == null ? null : value / 1e4;
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `11px ${getComputedStyle(document.body).fontFamily}`;
const widthOf = (label) => ruler.measureText(label).width;
const widest = (labels, limit) => Math.min(largest(labels.map(widthOf)), limit);

/** Cuts the middle, because names often differ only at one end. */
function shortened(label, width) {
  const letters = [...label];
  let short = label;
  for (let kept = Math.min(letters.length >> 1, 60); kept > 0 && widthOf(short) > width; kept--) {
    short = `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}`;
  }
  return short;
}

function rowName(x, y, name, width) {
  const node = text(x, y, shortened(name, width + 1), "end", { class: "name" });
  return filled(node, {}, [svg("title", {}, name)]);
}

/** Maps a round range that holds `low` and `high` to the pixels from `start` to `end`. */
function scale(low, high, start, end, wanted = 5) {
  const rough = (high - low || 0.01) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(low / step);
  const steps = Math.max(Math.ceil(high / step - 1e-9) - first, 1);
  const place = (value) => start + ((value / step - first) / steps) * (end - start);
  place.ticks = Array.from({ length: steps + 1 }, (_, tick) => (first + tick) * step);
  return place;
}

const levelGrid = (y, left, right, format) =>
  y.ticks.flatMap((tick) => [
    line(left, y(tick), right, y(tick), "grid"),
    text(left - 6, y(tick), format(tick), "end"),
  ]);
const uprightGrid = (x, top, bottom, format) =>
  x.ticks.flatMap((tick) => [
    line(x(tick), top, x(tick), bottom, "grid"),
    text(x(tick), bottom + 11, format(tick), "middle"),
  ]);

function shade(darkness) {
  const stops = data.colours.shades;
  const place = Math.min(Math.max(darkness, 0), 0.999) * (stops.length - 1);
  const [from, to] = stops.slice(Math.floor(place));
  return `color-mix(in srgb, ${to} ${Math.round(100 * (place % 1))}%, ${from})`;
}

/** Cells have `x`, `y`, `darkness` and maybe a `label`. One path for each shade keeps them quick. */
function shadedCells(cells, width, height) {
  const paths = new Map();
  const labels = [svg("g", { fill: "black" }), svg("g", { fill: "white" })];
  for (const { x, y, darkness, label } of cells) {
    const fill = shade(darkness);
    paths.set(fill, (paths.get(fill) ?? "") + box(x, y, width, height));
    if (label) labels[+(darkness > 0.75)].append(inside(x + width / 2, y + height / 2, label));
  }
  const look = { class: "shaded", "shape-rendering": "crispEdges" };
  return [...[...paths].map(([fill, d]) => svg("path", { d, fill, ...look })), ...labels];
}

function shadeKey(x, top, format) {
  const y = (darkness) => top + 106 - 100 * darkness;
  const steps = Array.from({ length: 25 }, (_, step) => step / 24).map((darkness) =>
    svg("path", { d: box(x, y(darkness) - 2, 10, 5), fill: shade(darkness) }),
  );
  return [...steps, ...[0, 0.5, 1].map((darkness) => text(x + 15, y(darkness), format(darkness)))];
}

const RISING = "M-1 1l2-2M0 8l8-8M7 9l2-2";
const FALLING = "M-1 7l2 2M0 0l8 8M7-1l2 2";
const HATCHES = {
  "/": RISING,
  "\\": FALLING,
  x: RISING + FALLING,
  ".": dot(2, 2, 0.6) + dot(6, 6, 0.6),
  "|": "M4 0v8",
  "+": "M4 0v8M0 4h8",
};

function definePatterns() {
  for (const type of data.types) {
    type.fill = type.colour;
    if (!type.hatch) continue;
    const id = `hatch-${type.column}`;
    const tile = { id, width: 8, height: 8, patternUnits: "userSpaceOnUse" };
    const ground = svg("rect", { width: 8, height: 8, fill: type.colour });
    const hatch = { d: HATCHES[type.hatch], fill: "none", stroke: type.ink, opacity: 0.7 };
    byId("patterns").append(svg("pattern", tile, ground, svg("path", hatch)));
    type.fill = `url(#${id})`;
  }
}

/** The swatch, the name and maybe a value of a cell type. */
function key(type, value = "") {
  const swatch = svg("rect", { width: 16, height: 16, rx: 3, fill: type.fill });
  return [
    svg("svg", { width: 16, height: 16, "aria-hidden": true }, swatch),
    html("bdi", { title: type.name }, type.name),
    html("span", {}, value),
  ];
}

/** Listeners that show `content(event)` beside the pointer, unless it is empty. */
function tip(content) {
  const node = byId("tip");
  return {
    pointermove(event) {
      node.replaceChildren(...content(event));
      node.hidden = !node.childNodes.length;
      const near = (at, size, room) =>
        Math.max(at + size + 36 > room ? at - size - 16 : at + 16, 0);
      node.style.left = `${near(event.clientX, node.offsetWidth, innerWidth)}px`;
      node.style.top = `${near(event.clientY, node.offsetHeight, innerHeight)}px`;
    },
    pointerleave() {
      node.hidden = true;
    },
  };
}

function pointerIn(figure, event) {
  const { left, top } = figure.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

/** The width of each of `count` panels that wrap in a container. */
function panelWidth(container, least, count) {
  const room = container.clientWidth + 15;
  const across = Math.max(Math.min(Math.floor(room / (least + 16)), Math.max(count, 3)), 1);
  return Math.floor(room / across) - 16;
}

function panel(type, figure, width) {
  const node = html("figure", {}, html("figcaption", { class: "key" }, ...key(type)), figure);
  node.style.width = `${width}px`;
  return node;
}
