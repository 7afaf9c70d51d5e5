// Paints the scene that Python works out (see scene.py), and tells Python which cell is pointed at.
// All text goes in as text nodes, since it quotes the user's source.

const SVG = "http://www.w3.org/2000/svg";
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

function corner(map, cell) {
  const columns = map.shape[1];
  return [(cell % columns) * map.cell[0], Math.floor(cell / columns) * map.cell[1]];
}

// Many cells as one path: an element for each would make large arrays slow.
function outline(map, cells) {
  const gap = Math.min(...map.cell) > 5 ? 1 : 0.5;
  const [width, height] = map.cell.map((side) => side - gap);
  return cells.map((cell) => `M${corner(map, cell)}h${width}v${height}h${-width}z`).join("");
}

function paintMap(map) {
  const [[rows, columns], [width, height], [left, top]] = [map.shape, map.cell, map.margin];
  const cellsByColour = map.palette.map(() => []);
  map.colours.forEach((colour, cell) => cellsByColour[colour].push(cell));
  const cells = map.palette.flatMap((colour, n) =>
    colour ? [svg("path", { fill: colour, d: outline(map, cellsByColour[n]) })] : [],
  );
  const labels = map.labels.flatMap((label, cell) => {
    const [x, y] = corner(map, cell);
    const isOpaque = map.palette[map.colours[cell]].length === "#rrggbb".length;
    const place = { x: x + (width - 1) / 2, y: y + (height - 1) / 2 };
    return label ? [svg("text", { ...place, class: isOpaque ? "on-colour" : "" }, label)] : [];
  });
  const heads = [
    ...map.rows.map((text, n) => svg("text", { x: -5, y: (n + 0.5) * height, class: "row" }, text)),
    ...map.columns.map((text, n) => svg("text", { x: (n + 0.5) * width, y: -7 }, text)),
  ];
  const size = [left + columns * width + 2, top + rows * height + 2];
  // In a narrow window it shrinks while its labels can be read, and after that it scrolls.
  const style = `min-width: ${map.labels.length ? 0.75 * size[0] : 0}px`;
  return svg(
    "svg",
    { width: size[0], viewBox: `${-left} ${-top} ${size.join(" ")}`, style, "aria-hidden": true },
    ...cells,
    svg("g", { "font-size": map.font }, ...labels),
    svg("g", { class: "heads" }, ...heads),
    svg("path", { class: "outlined", d: outline(map, map.outlined) }),
    svg("path", { class: "marks" }),
    svg("path", { class: "cursor" }),
  );
}

function paintNote({ text, tone, code }) {
  return html("div", { class: `note ${tone}` }, text, ...(code ? [html("pre", {}, code)] : []));
}

function paintTable(rows) {
  const row = ([cells, tone], n) =>
    html("tr", { class: tone }, ...cells.map((text) => html(n ? "td" : "th", {}, text)));
  return rows.length ? [html("table", {}, ...rows.map(row))] : [];
}

function paintLegend([text, colours]) {
  const swatches = colours.map((colour) => html("i", { style: `background:${colour}` }));
  return html("span", {}, ...swatches, ` ${text}`);
}

// `click` is told of a cell that is clicked. The result has the nodes, and what repaints them.
function newDrawing(model, click) {
  const notes = html("div", { class: "notes", role: "status" });
  const figures = html("div", { class: "figures" });
  const legend = html("div", { class: "legend" });
  const maps = () => model.get("_view").maps;

  function point(place) {
    if (String(place) === String(model.get("_pointer"))) return;
    model.set("_pointer", place);
    model.save_changes();
  }

  function cellUnder(event, number) {
    const { shape, cell } = maps()[number];
    const toPicture = event.currentTarget.querySelector("svg").getScreenCTM().inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPicture);
    const [row, column] = [Math.floor(y / cell[1]), Math.floor(x / cell[0])];
    const isInside = row >= 0 && row < shape[0] && column >= 0 && column < shape[1];
    return isInside ? [number, row * shape[1] + column] : [];
  }

  function onKey(event, number) {
    const [rows, columns] = maps()[number].shape;
    const [pointed, at] = model.get("_pointer");
    const cell = pointed === number ? at : 0;
    if (event.key in STEPS) {
      const within = (value, size) => Math.max(0, Math.min(size - 1, value));
      const row = within(Math.floor(cell / columns) + STEPS[event.key][0], rows);
      point([number, row * columns + within((cell % columns) + STEPS[event.key][1], columns)]);
      event.currentTarget.querySelector(".cursor").scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" && !event.shiftKey && !event.ctrlKey) {
      click([number, cell]);
    } else return;
    event.preventDefault();
  }

  function newFigure(number) {
    const figure = html("figure", { tabindex: 0, role: "application" });
    figure.onpointermove = (event) => point(cellUnder(event, number));
    figure.onpointerleave = () => figure.matches(":focus") || point([]);
    figure.onblur = () => point([]);
    figure.onfocus = () =>
      model.get("_pointer")[0] === number || point([number, maps()[number].outlined[0] ?? 0]);
    figure.onkeydown = (event) => onKey(event, number);
    figure.onclick = (event) => {
      const place = cellUnder(event, number);
      if (place.length) click(place);
    };
    return figure;
  }

  function paintMarks() {
    const { marks } = model.get("_tooltip");
    const [pointed, cell] = model.get("_pointer");
    [...figures.children].forEach((figure, n) => {
      const map = maps()[n];
      if (!map) return;
      const cursor = pointed === n && cell < map.colours.length ? [cell] : [];
      figure.querySelector(".marks").setAttribute("d", outline(map, marks?.[n] ?? []));
      figure.querySelector(".cursor").setAttribute("d", outline(map, cursor));
    });
  }

  function paintScene() {
    const scene = model.get("_view");
    notes.replaceChildren(...scene.notes.map(paintNote), ...paintTable(scene.table));
    legend.replaceChildren(...scene.legend.map(paintLegend));
    // Figures are kept from scene to scene, so that the keyboard's focus stays where it is.
    while (figures.children.length > scene.maps.length) figures.lastChild.remove();
    scene.maps.forEach((map, n) => {
      const figure = figures.children[n] ?? figures.appendChild(newFigure(n));
      figure.setAttribute("aria-label", map.title);
      figure.replaceChildren(html("figcaption", {}, map.title), paintMap(map));
    });
    paintMarks();
  }

  return { nodes: [notes, figures, legend], paintScene, paintMarks };
}
