// The blocks that are words and bytes.

function drawText({ text, tone }) {
  return element("p", { class: tone }, [text]);
}

function drawCode({ text }) {
  return element("pre", {}, [text]);
}

function drawBadge({ text, tone, tip }) {
  return element("span", { class: `badge ${tone}`, title: tip }, [text]);
}

function drawFacts({ rows }) {
  const pair = ([name, value]) => [element("dt", {}, [name]), element("dd", {}, [value])];
  return element("dl", {}, rows.flatMap(pair));
}

function drawCard({ title, blocks, badge, folded }) {
  const heading = element("summary", {}, [badge && drawBadge(badge), " ", title]);
  return element("details", { class: "card", open: !folded }, [heading, ...blocks.map(drawBlock)]);
}

function drawGallery({ blocks, wide }) {
  return element("div", { class: wide ? "gallery wide" : "gallery" }, blocks.map(drawBlock));
}

function drawBytes({ lines }) {
  const rows = lines.flatMap(({ offset, expected, found }) => {
    const row = (label, bytes, mark) => {
      const cells = bytes.map((byte, at) => element("td", { class: found[at] && mark }, [byte]));
      return element("tr", {}, [element("th", {}, [label]), ...cells]);
    };
    return [row(offset, expected, "expected"), found.length && row("found", found, "found")];
  });
  const key = element("caption", {}, ["Each line is what was expected at its offset."]);
  return element("div", { class: "bytes" }, [element("table", {}, [key, ...rows])]);
}
