// The map and the look-up of cases. explorer.py writes their data.

const MOST_SHOWN = 20;
const head = (data) => ["case", "cluster", data.figure, "how sure", "next closest"];
const many = (number) => number.toLocaleString("en");

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function facts(data, at) {
  const share = (value) => (value < 0 ? "" : (value / 100).toFixed(2));
  const cluster = data.names[data.cluster[at]] ?? "noise";
  const next = data.names[data.next[at]] ?? "";
  const word = data.words.find(([, mark]) => data.sure[at] >= mark)?.[0] ?? "";
  return [data.id[at], cluster, share(data.sure[at]), word, next];
}

// For one way to colour: each point's colour, and the key.
function palette(data, way) {
  const { map, grey, ramp } = data;
  const graded = (value) => (value < 0 ? grey : ramp[Math.round((value * (ramp.length - 1)) / 100)]);
  const scale = (low, high) => ramp.map((ink, at) => [ink, at ? (ramp[at + 1] ? "" : high) : low]);
  if (way === "cluster") return [map.case.map((at) => data.colours[data.cluster[at]] ?? grey), []];
  if (way === "support") return [map.case.map((at) => graded(data.sure[at])), scale("0", "1")];
  const { values, ends, levels, colours } = map.colourings[way];
  if (ends) return [values.map(graded), scale(...ends)];
  return [values.map((code) => colours[code] ?? grey), levels.map((name, at) => [colours[at], name])];
}

function drawMap(data, plot, { way, picked, marked }) {
  const { map } = data;
  const width = Math.max(300, Math.min(720, plot.clientWidth || 720));
  const height = Math.round(Math.min(440, width * 0.9));
  const place = (x, y) => [34 + (x * (width - 48)) / 1000, height - 34 - (y * (height - 48)) / 1000];
  const points = map.x.map((x, at) => place(x, map.y[at]));
  const [inks, key] = palette(data, way);
  // One path for each colour. Dark ones come last on a scale, so that doubt is not hidden.
  const paths = new Map([["#ececec", ""], [data.grey, ""], ...data.ramp.toReversed().map((ink) => [ink, ""])]);
  points.forEach(([x, y], at) => {
    const ink = picked === "" || data.cluster[map.case[at]] === +picked ? inks[at] : "#ececec";
    paths.set(ink, `${paths.get(ink) ?? ""}M${x.toFixed(1)} ${y.toFixed(1)}h.01`);
  });
  const size = Math.max(2, Math.min(7, (0.2 * width) / Math.sqrt(points.length)));
  const dots = [...paths].filter(([, d]) => d).map(([stroke, d]) => shape("path", { d, stroke, style: "stroke-linecap:round" }));
  const text = (words, x, y, more) => shape("text", { x, y, "text-anchor": "middle", ...more }, words);
  const halo = { stroke: "#fff", "stroke-width": 4, "paint-order": "stroke", "font-weight": 700 };
  const taken = [];
  const names = map.labels.flatMap(([cluster, ...at]) => {
    const [name, [x, y]] = [data.names[cluster], place(...at)];
    const words = name.length > 22 ? `${name.slice(0, 21)}…` : name;
    const half = 4.5 * words.length + 2;
    const middle = Math.max(half + 24, Math.min(width - half, x));
    const free = (top) => taken.every(([a, b, h]) => Math.abs(a - middle) > h + half || Math.abs(b - top) > 15);
    const top = [0, 16, -16, 32, -32].map((step) => y + step).find((t) => t > 16 && t < height - 30 && free(t));
    if (top === undefined || (picked !== "" && +picked !== cluster)) return [];
    taken.push([middle, top, half]);
    return [text(words, middle, top + 4, halo)];
  });
  let [left, bottom] = [24, key.length ? height + 16 : height];
  const keys = key.flatMap(([fill, name]) => {
    const room = name ? 26 + 7.5 * name.length : 10;
    if (left + room > width) [left, bottom] = [24, bottom + 18];
    const x = (left += room) - room;
    return [shape("rect", { x, y: bottom - 10, width: 10, height: 10, fill }), shape("text", { x: x + 14, y: bottom }, name)];
  });
  const rings = points.filter((_, at) => marked.has(map.case[at]));
  const whole = bottom + 6;
  plot.replaceChildren(
    shape(
      "svg",
      { width, height: whole, viewBox: `0 0 ${width} ${whole}`, "font-size": 12, "font-family": "sans-serif" },
      shape("rect", { width, height: whole, fill: "#fff" }),
      shape("path", { d: `M24 4V${height - 24}H${width}`, fill: "none", stroke: "#767676" }),
      shape("g", { class: "dots", "stroke-width": size }, ...dots),
      ...rings.map(([cx, cy]) => shape("circle", { cx, cy, r: 7, fill: "none", stroke: "#000", "stroke-width": 2 })),
      ...names,
      text(map.titles[0], width / 2, height - 8),
      text(map.titles[1], -height / 2, 14, { transform: "rotate(-90)" }),
      ...keys,
    ),
  );
  return points;
}

function addMap(data, figure, state) {
  const plot = figure.querySelector(".plot");
  const hint = "Point at a case to see which it is.";
  const pointed = make("p", { className: "note pointed" }, hint);
  let points;
  const draw = () => (points = drawMap(data, plot, state));
  const choice = (title, name, options) => {
    const onchange = (event) => draw((state[name] = event.target.value));
    const items = options.map(([value, words]) => make("option", { value }, words));
    return make("label", {}, `${title} `, make("select", { onchange }, ...items));
  };
  const ways = [["cluster", "cluster"], ["support", data.figure], ...data.map.colourings.map((each, at) => [at, each.name])];
  const clusters = [["", "all clusters"], ...data.names.map((name, at) => [at, `cluster ${name}`])];
  figure.before(make("p", { className: "controls" }, choice("Colour by", "way", ways), choice("Show", "picked", clusters)));
  figure.after(pointed);
  plot.onpointermove = plot.onpointerdown = (event) => {
    const frame = plot.firstChild.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(frame);
    let [nearest, least] = [-1, 14];
    points.forEach(([a, b], at) => {
      const shown = state.picked === "" || data.cluster[data.map.case[at]] === +state.picked;
      if (shown && Math.hypot(a - x, b - y) < least) [nearest, least] = [at, Math.hypot(a - x, b - y)];
    });
    const known = nearest < 0 ? [] : facts(data, data.map.case[nearest]);
    pointed.textContent = known.flatMap((value, at) => (value ? [`${head(data)[at]} ${value}`] : [])).join(", ") || hint;
  };
  draw();
  return draw;
}

function lookUp(data, folded, typed) {
  const wanted = typed.toLowerCase();
  const [exact, alike, partial] = [[], [], []];
  folded.forEach((id, at) => {
    if (id === wanted) (data.id[at] === typed ? exact : alike).push(at);
    else if (id.includes(wanted)) partial.push(at);
  });
  const found = exact.concat(alike, partial);
  const among = data.id.length < data.total ? `${many(data.id.length)} cases in this page` : `${many(data.total)} cases`;
  let said = `${found.length ? many(found.length) : "None"} of the ${among} ${found.length > 1 ? "have" : "has"} “${typed}” in the id.`;
  if (found.length > MOST_SHOWN) said += ` These are the first ${MOST_SHOWN}.`;
  if (!exact.length && data.dropped.includes(typed)) said += " That case was left out for missing values.";
  else if (!exact.length && data.id.length < data.total) said += " It may be among the others.";
  return [found.slice(0, MOST_SHOWN), said];
}

async function explore(holder) {
  const packed = Uint8Array.from(atob(holder.dataset.cases), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = await new Response(stream).json();
  const state = { way: "cluster", picked: "", marked: new Set() };
  const figure = holder.parentNode.querySelector("figure");
  const redraw = data.map && figure ? addMap(data, figure, state) : () => {};
  const folded = data.id.map((id) => id.toLowerCase());
  const [answer, table] = [make("output", { ariaLive: "polite" }), make("table")];
  const row = (tag, cells) => make("tr", {}, ...cells.map((words) => make(tag, { className: "words" }, words)));
  const oninput = (event) => {
    const typed = event.target.value.trim();
    const [found, said] = typed ? lookUp(data, folded, typed) : [[], ""];
    answer.value = said;
    table.replaceChildren(...(found.length ? [row("th", head(data))] : []), ...found.map((at) => row("td", facts(data, at))));
    state.marked = new Set(data.id[found[0]] === typed ? found.slice(0, 1) : found);
    redraw();
  };
  const box = make("label", {}, "Find a case ", make("input", { type: "search", placeholder: "its id", oninput }));
  const every = () => saveRows("cases", [head(data), ...data.id.map((_, at) => facts(data, at))]);
  const save = make("span", { className: "save" }, saver("CSV", "the cases", every));
  holder.replaceChildren(make("p", { className: "controls" }, box, save), answer, make("div", { className: "table found", tabIndex: 0 }, table));
}

document.querySelectorAll("[data-cases]").forEach(explore);
