// Every string reaches the page as a text node or an attribute's value, and never as markup.

function element(tag, attributes = {}, children = []) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value) node.setAttribute(name, value);
  }
  for (const child of children) {
    if (child) node.append(child);
  }
  return node;
}

// Draws once the box has a width, so a folded card costs nothing, and again when that changes.
function fittedToWidth(drawAt) {
  const box = element("div", { class: "drawing" });
  let drawnWidth = 0;
  new ResizeObserver(([{ contentRect }]) => {
    const width = Math.floor(contentRect.width);
    if (!width || width === drawnWidth) return;
    drawnWidth = width;
    requestAnimationFrame(() => box.replaceChildren(drawAt(width)));
  }).observe(box);
  return box;
}
