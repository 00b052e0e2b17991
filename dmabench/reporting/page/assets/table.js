// A table that scrolls under its headings, with a filter if it is long.

const FEWEST_ROWS_TO_FILTER = 10;
const LONGEST_UNWRAPPED_CELL = 40;

function drawTable({ headings, rows, searchable }) {
  const classes = headings.map((heading) => (heading.startsWith(">") ? "number" : ""));
  const headingCell = (text, column) =>
    element("th", { class: classes[column] }, [text.replace(/^>/, "")]);
  const cell = (content, column) =>
    element("td", { class: content.length > LONGEST_UNWRAPPED_CELL ? "long" : classes[column] }, [
      content.kind ? drawBlock(content) : content,
    ]);
  const lines = rows.map((row) => element("tr", {}, row.map(cell)));
  const table = element("table", {}, [
    element("thead", {}, [element("tr", {}, headings.map(headingCell))]),
    element("tbody", {}, lines),
  ]);
  return element("div", {}, [
    searchable && rows.length >= FEWEST_ROWS_TO_FILTER && filterBox(rows, lines),
    element("div", { class: "rows" }, [table]),
  ]);
}

// A row stays if it has every word that was typed.
function filterBox(rows, lines) {
  const texts = rows.map((row) =>
    row
      .map((cell) => cell.text ?? cell)
      .join(" ")
      .toLowerCase(),
  );
  const input = element("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const count = element("output");
  const filter = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    lines.forEach((line, row) => (line.hidden = !words.every((word) => texts[row].includes(word))));
    const shown = lines.filter((line) => !line.hidden).length;
    count.textContent = `${plainNumber(shown)} of ${plainNumber(lines.length)} rows`;
  };
  input.addEventListener("input", filter);
  filter();
  return element("div", { class: "search" }, [input, count]);
}
