// Values along time, commits, chunk sizes or ranks.

const WIDEST_SMALL_CHART = 560;
const MOST_LARGE_DOTS = 40;

function drawLineChart(chart) {
  const { positions, series, events, reference } = chart;
  const legend = legendOf(series, chart.marks === "lines" ? () => "square" : shapeOf);
  return figure(chart.title, legend, (width) => {
    const points = series.flatMap(pointsOf);
    const height = width > WIDEST_SMALL_CHART ? 320 : chart.y.log ? 260 : 170;
    const x = scaleOf(
      chart.x,
      [...positions, ...events.map(({ position }) => position)],
      Math.floor(width / 80),
    );
    const values = [...points.map(({ value }) => value), reference?.value];
    const y = scaleOf({ ...chart.y, loose: true }, values, height / 50);
    const place = { x: ({ at }) => positions[at], y: "value" };
    const radius = (one) => (pointsOf(one).length > MOST_LARGE_DOTS ? 1.2 : 3.2);
    const marks = [
      Plot.gridY(y.ticks, { strokeOpacity: 0.2 }),
      eventMarks(events, x, width),
      series
        .toReversed()
        .map((one) => [
          chart.marks === "dots" ? null : lineOf(one, chart, place),
          chart.marks === "lines" && pointsOf(one).length > 1
            ? null
            : dotsOf(one, { ...place, r: radius(one) }),
        ]),
      reference &&
        Plot.ruleY([reference.value], { stroke: "var(--ink)", title: () => reference.label }),
      tipsOf(points, { ...place, title: (point) => point.tip ?? readingText(chart, point) }),
    ];
    const marginLeft = d3.max(y.ticks, (tick) => y.tickFormat(tick).length) * CHARACTER_WIDTH + 14;
    const margins = { marginLeft, marginTop: 30, marginRight: 20, marginBottom: x.label ? 38 : 24 };
    return { height, ...margins, x: { ...x, inset: 4 }, y, marks };
  });
}

// A gauge may be read less often than the others, so its line joins its readings. Elsewhere a
// missing value is a case that did not pass, and leaves a gap.
function lineOf(series, chart, place) {
  const points =
    chart.marks === "lines" ? pointsOf(series) : series.values.map((value, at) => ({ value, at }));
  return Plot.line(points, { ...place, stroke: colourOf(series), strokeWidth: 1.5 });
}

function readingText({ x, y, positions }, { series, at, value }) {
  const rounded = (number) => plainNumber(+number.toPrecision(4));
  return `${series.name}\n${rounded(value)} ${y.label}\nat ${rounded(positions[at])} ${x.label}`.trim();
}
