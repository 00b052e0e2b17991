// What all the charts share: numbers, scales, styles, legends and marks.

const COLOUR_COUNT = 8;
const SHAPES = ["circle", "square", "triangle", "diamond", "cross", "star", "wye"];
const CHART_STYLE = { fontSize: "12px", color: "var(--quiet)", overflow: "visible" };
const CHARACTER_WIDTH = 7;
const USUAL_TICK_CHARACTERS = 10;

function plainNumber(value) {
  return value.toLocaleString("en", { maximumSignificantDigits: 7 });
}

function inLargestUnit(value, units) {
  const [size, name] = units.findLast(([size]) => value >= size * 0.9999) ?? units[0];
  return value ? `${plainNumber(+(value / size).toPrecision(4))} ${name}` : "0";
}

const FORMATS = {
  "": plainNumber,
  count: (value) => (Number.isInteger(value) ? plainNumber(value) : ""),
  seconds: (value) =>
    inLargestUnit(value, [
      [1e-9, "ns"],
      [1e-6, "µs"],
      [1e-3, "ms"],
      [1, "s"],
    ]),
  bytes: (value) =>
    inLargestUnit(value, [
      [1, "B"],
      [2 ** 10, "KiB"],
      [2 ** 20, "MiB"],
      [2 ** 30, "GiB"],
    ]),
};

// Plot's options for an axis that holds these values, with about `count` ticks. A loose one
// ends on a tick.
function scaleOf(axis, values, count) {
  const shown = { label: axis.label || null, labelArrow: "none", tickSize: 0, tickPadding: 6 };
  if (axis.names.length) return { ...shown, ...namedScale(axis.names, count) };
  const scale = axis.log ? logScale(axis, values, count) : linearScale(axis, values, count);
  return { ...shown, ...scale, tickFormat: FORMATS[axis.unit] };
}

function namedScale(names, count) {
  const longest = Math.max(d3.max(names, (name) => name.length) + 1, USUAL_TICK_CHARACTERS);
  const step = Math.ceil((names.length * longest) / (count * USUAL_TICK_CHARACTERS));
  const ticks = d3.range(names.length - 1, -1, -step);
  return {
    type: "linear",
    domain: [-0.5, names.length - 0.5],
    ticks,
    tickFormat: (at) => names[at],
  };
}

function linearScale(axis, values, count) {
  let [low = 0, high = 0] = d3.extent(axis.zero ? [0, ...values] : values);
  if (low === high) [low, high] = low ? [low * 0.95, high * 1.05] : [0, 1];
  const domain = axis.loose ? d3.nice(low, high, count) : [low, high];
  const round = d3
    .ticks(...domain, count)
    .filter((tick) => axis.unit !== "count" || tick % 1 === 0);
  return { type: "linear", domain, ticks: round.length > 1 ? round : domain };
}

function logScale(axis, values, count) {
  const base = axis.unit === "bytes" ? 2 : 10;
  const exponent = axis.unit === "bytes" ? Math.log2 : Math.log10;
  const [low = 1, high = 1] = d3.extent(values.filter((value) => value > 0));
  const first = Math.floor(exponent(low));
  const last = Math.max(Math.ceil(exponent(high)), first + 1);
  const exponents = d3.range(first, last + 1, Math.ceil((last - first) / count));
  const power = (to) => base ** to;
  return { type: "log", base, domain: [first, last].map(power), ticks: exponents.map(power) };
}

function colourOf({ style }) {
  return `var(--series-${typeof style === "number" ? style % COLOUR_COUNT : style})`;
}

function shapeOf({ style }) {
  return SHAPES[style % SHAPES.length] ?? SHAPES[0];
}

function pointsOf(series) {
  const point = (value, at) => ({
    series,
    at,
    value,
    tip: series.tips[at],
    error: series.errors[at] ?? 0,
    hollow: series.extrapolated[at],
  });
  return series.values.map(point).filter(({ value }) => value !== null);
}

function dotsOf(series, options) {
  const colour = colourOf(series);
  return Plot.dot(pointsOf(series), {
    symbol: shapeOf(series),
    stroke: colour,
    strokeWidth: 1.4,
    fill: ({ hollow }) => (hollow ? "var(--surface)" : colour),
    ...options,
  });
}

function tipsOf(points, options) {
  return Plot.tip(points, Plot.pointer({ title: "tip", stroke: "var(--quiet)", ...options }));
}

// Where events crowd together, a label is left out rather than written over another. The quiet
// ones give way first, then the older.
function eventMarks(events, scale, width) {
  const character = ((scale.domain[1] - scale.domain[0]) * CHARACTER_WIDTH) / width;
  const areApart = (a, b) =>
    Math.abs(a.position - b.position) > ((a.label.length + b.label.length) / 2 + 2) * character;
  const labelled = [];
  for (const event of d3.sort(events.toReversed(), ({ tone }) => tone === "quiet")) {
    if (labelled.every((other) => areApart(event, other))) labelled.push(event);
  }
  const colour = ({ tone }) => `var(--${tone})`;
  return [
    Plot.ruleX(events, { x: "position", stroke: colour, strokeWidth: 1.5, strokeDasharray: "4 3" }),
    Plot.text(labelled, {
      x: "position",
      text: "label",
      fill: colour,
      frameAnchor: "top",
      dy: -13,
      fontWeight: 600,
    }),
  ];
}

function legendEntry(label, shape, stroke, fill) {
  const swatch = d3
    .create("svg")
    .attr("width", 14)
    .attr("height", 14)
    .attr("viewBox", "-7 -7 14 14");
  const symbol = d3[`symbol${shape[0].toUpperCase()}${shape.slice(1)}`];
  swatch
    .append("path")
    .attr("d", d3.symbol(symbol, 50)())
    .attr("stroke", stroke)
    .attr("fill", fill);
  return element("div", {}, [swatch.node(), element("span", {}, [label])]);
}

function legendOf(allSeries, shape = shapeOf) {
  const entries = (allSeries.length > 1 ? allSeries : []).map((series) =>
    legendEntry(series.name, shape(series), colourOf(series), colourOf(series)),
  );
  if (allSeries.some(({ extrapolated }) => extrapolated.includes(true))) {
    entries.push(legendEntry("hollow: extrapolated", "circle", "var(--quiet)", "none"));
  }
  return element("div", { class: "legend" }, entries);
}

function figure(title, legend, optionsAt) {
  const plotAt = (width) =>
    Plot.plot({ width, style: CHART_STYLE, ariaLabel: title, ...optionsAt(width) });
  return element("figure", {}, [element("figcaption", {}, [title]), legend, fittedToWidth(plotAt)]);
}
