// Draws the sections that blocks.py describes.

const DRAWERS = {
  Text: drawText,
  Code: drawCode,
  Badge: drawBadge,
  Facts: drawFacts,
  Table: drawTable,
  Card: drawCard,
  Gallery: drawGallery,
  Bytes: drawBytes,
  DotChart: drawDotChart,
  LineChart: drawLineChart,
  SpanChart: drawSpanChart,
  RankMap: drawRankMap,
};

function drawBlock(block) {
  return DRAWERS[block.kind](block);
}

for (const { title, blocks } of JSON.parse(document.getElementById("sections").textContent)) {
  const id = title.toLowerCase().replaceAll(" ", "-");
  const content = [element("h2", {}, [title]), ...blocks.map(drawBlock)];
  document.querySelector("nav").append(element("a", { href: `#${id}` }, [title]));
  document.querySelector("main").append(element("section", { id }, content));
}
