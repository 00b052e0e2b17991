// One cell for each rank, in rows. Neighbours that are alike share a rectangle.

const MAP_HEIGHT = 380;
const LARGEST_CELL = 28;
const SMALLEST_RULED_CELL = 5;
const RANK_LABEL_WIDTH = 56;

function drawRankMap({ ranks, runs }) {
  const counts = d3.rollup(
    runs,
    (alike) => d3.sum(alike, ({ count }) => count),
    ({ state }) => state,
  );
  const entries = [...counts].map(([state, count]) => {
    const colour = colourOf({ style: state });
    return legendEntry(`${plainNumber(count)} ${state}`, "square", colour, colour);
  });
  const readout = element("p", { class: "quiet readout" }, ["Point at a cell for its rank."]);
  const describe = (rank) => {
    const run = runs.find(({ first, count }) => first <= rank && rank < first + count);
    if (run)
      readout.textContent = [`rank ${rank}`, run.state, run.reason].filter(Boolean).join(": ");
  };
  const map = fittedToWidth((width) => rankCells(ranks, runs, width, describe));
  return element("figure", {}, [element("div", { class: "legend" }, entries), map, readout]);
}

function rankCells(ranks, runs, width, describe) {
  const room = width - RANK_LABEL_WIDTH;
  const largest = Math.min(LARGEST_CELL, Math.sqrt((room * MAP_HEIGHT) / ranks));
  const columns = Math.min(ranks, 8 * Math.ceil(room / largest / 8));
  const cell = Math.min(LARGEST_CELL, room / columns);
  const rows = Math.ceil(ranks / columns);
  const rule = { stroke: "var(--surface)", strokeWidth: Math.min(2, cell / 8) };
  const map = Plot.plot({
    style: CHART_STYLE,
    ariaLabel: "The state of each rank",
    width: RANK_LABEL_WIDTH + columns * cell,
    height: rows * cell,
    margin: 0,
    marginLeft: RANK_LABEL_WIDTH,
    x: { domain: [0, columns], axis: null },
    y: {
      domain: [rows, 0],
      ticks: d3.range(0.5, rows, Math.ceil(40 / cell)),
      tickFormat: (row) => String(Math.floor(row) * columns),
      tickSize: 0,
      label: null,
    },
    marks: [
      Plot.rect(
        runs.flatMap((run) => rowPieces(run, columns)),
        {
          x1: "start",
          x2: "end",
          y1: "row",
          y2: ({ row }) => row + 1,
          fill: ({ state }) => colourOf({ style: state }),
          shapeRendering: "crispEdges",
        },
      ),
      cell < SMALLEST_RULED_CELL
        ? null
        : [Plot.ruleX(d3.range(columns), rule), Plot.ruleY(d3.range(rows), rule)],
    ],
  });
  map.addEventListener("pointermove", (event) => {
    const [x, y] = d3.pointer(event, map);
    const column = Math.floor((x - RANK_LABEL_WIDTH) / cell);
    if (column >= 0 && column < columns) describe(Math.floor(y / cell) * columns + column);
  });
  return map;
}

function rowPieces({ first, count, state }, columns) {
  return d3.range(Math.floor(first / columns), Math.ceil((first + count) / columns)).map((row) => ({
    state,
    row,
    start: Math.max(first - row * columns, 0),
    end: Math.min(first + count - row * columns, columns),
  }));
}
