// Charts with a named row for each thing: dots along an axis, or spans of time.

const ROW_HEIGHT = 20;
const FIGURES_WIDTH = 92;

// Rows are placed by number, so that a name is only ever a label.
function rowLayout(names, width, margins) {
  const longest = d3.max(names, (name) => name.length);
  const marginLeft = Math.min(longest * CHARACTER_WIDTH + 16, width * 0.38);
  const labels = Plot.axisY({
    tickSize: 0,
    tickFormat: (row) => names[row].replace(/\s+/g, " "),
    title: (row) => names[row],
    fill: "var(--ink)",
    lineWidth: (marginLeft - 10) / 12.5,
    textOverflow: "ellipsis-middle",
  });
  const height = names.length * ROW_HEIGHT + margins.marginTop + margins.marginBottom;
  const y = { type: "band", domain: d3.range(names.length), label: null, padding: 0 };
  return [{ ...margins, marginLeft, height, y }, labels];
}

// Of two, the lower is larger, so that a tie shows both. Among more, the first must stand out.
function radiusOf(one, series) {
  if (series.length === 2) return one === series[0] ? 3.5 : 4.8;
  return one === series[0] ? 4.5 : 3.2;
}

function drawDotChart(chart) {
  const { rows, axis, series, reference, margin } = chart;
  const points = series.flatMap(pointsOf);
  const low = ({ value, error }) => Math.max(value - error, value / 10);
  const high = ({ value, error }) => value + error;
  const values = [...points.map(low), ...points.map(high), reference?.value];
  return figure(chart.title, legendOf(series), (width) => {
    const marginRight = margin.length ? FIGURES_WIDTH : 20;
    const [layout, labels] = rowLayout(rows, width, {
      marginTop: 24,
      marginBottom: 42,
      marginRight,
    });
    const x = scaleOf(axis, values, Math.max(2, (width - layout.marginLeft - marginRight) / 90));
    const inMargin = { frameAnchor: "right", textAnchor: "end", dx: FIGURES_WIDTH };
    const marks = [
      labels,
      Plot.gridY({ strokeOpacity: 0.1 }),
      Plot.gridX(x.ticks, { strokeOpacity: 0.2 }),
      reference && [
        Plot.ruleX([reference.value], { stroke: "var(--ink)" }),
        Plot.text([reference], { x: "value", text: "label", frameAnchor: "top", dy: -16 }),
      ],
      chart.linked &&
        Plot.ruleY(points, Plot.groupY({ x1: "min", x2: "max" }, { x: "value", y: "at" })),
      // The first series is drawn last, to lie on top.
      series
        .toReversed()
        .map((one) => [
          one.errors.length
            ? Plot.ruleY(pointsOf(one), { x1: low, x2: high, y: "at", stroke: colourOf(one) })
            : null,
          dotsOf(one, { x: "value", y: "at", r: radiusOf(one, series) }),
        ]),
      margin.length > 0 && [
        Plot.text(margin, {
          ...inMargin,
          y: (_, row) => row,
          text: (text) => text,
          fill: "var(--ink)",
        }),
        Plot.text([chart.margin_heading], { ...inMargin, frameAnchor: "top-right", dy: -16 }),
      ],
      tipsOf(points, { x: "value", y: "at" }),
    ];
    return {
      ...layout,
      x: { ...x, inset: 8, labelAnchor: "center" },
      marks: marks.filter(Boolean),
    };
  });
}

function drawSpanChart({ title, x: axis, extent, rows, events }) {
  const spans = rows.flatMap(([name, own], row) =>
    own.map(([start, end]) => ({ name, row, start, end })),
  );
  return figure(title, null, (width) => {
    const names = rows.map(([name]) => name);
    const [layout, labels] = rowLayout(names, width, {
      marginTop: 24,
      marginBottom: 38,
      marginRight: 20,
    });
    const x = scaleOf(axis, [...extent, ...events.map(({ position }) => position)], 3);
    const colour = "var(--series-3)";
    const bars = { x1: "start", x2: "end", y: "row", title: "name", insetTop: 4, insetBottom: 4 };
    const marks = [
      labels,
      Plot.gridX(x.ticks),
      Plot.barX(spans, { ...bars, fill: colour, stroke: colour }),
      eventMarks(events, x, width),
    ];
    return { ...layout, x, marks };
  });
}
