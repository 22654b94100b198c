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

// For one way to colour: its name, each point's colour, and the key. Another setting's clusters have a method too.
function palette(data, way) {
  const { map, grey } = data;
  const graded = (ramp, values, low, high) => ({
    inks: values.map((value) => ramp[Math.round((value * (ramp.length - 1)) / 100)]).map((ink, at) => (values[at] < 0 ? grey : ink)),
    key: [["none", low], ...ramp.map((ink, at) => [ink, ramp[at + 1] ? "" : high])],
  });
  const named = (name, none, { inks, key }, more) => ({ name, inks, key: inks.includes(grey) ? [...key, [grey, none]] : key, ...more });
  if (way === "cluster") {
    return named("cluster", "noise", { inks: map.case.map((at) => data.colours[data.cluster[at]] ?? grey), key: [] });
  }
  if (way === "support") {
    return named(data.figure, "none", graded(data.ramp, map.case.map((at) => data.sure[at]), "0", "1"));
  }
  const { name, values, ends, levels, none, method } = map.colourings[way];
  if (ends) return named(name, none, graded(map.ramp, values, ...ends));
  const coloured = { inks: values.map((code) => map.inks[code] ?? grey), key: levels.map((level, at) => [map.inks[at], level]) };
  return named(name, none, coloured, { cap: "square", method });
}

// Lines of at most so many letters, broken between words.
const wrapped = (words, most) => words.match(new RegExp(`\\S.{0,${most - 1}}(?=\\s|$)|\\S{${most}}`, "g")) ?? [];

function drawMap(data, plot, { way, picked, marked }) {
  const { map } = data;
  const width = Math.max(300, Math.min(720, plot.clientWidth || 720));
  const { name: title, inks, key, cap = "round", method } = palette(data, way);
  const only = picked === "" ? "" : `; only cluster ${data.names[picked]}`;
  const heading = [
    ...wrapped(`Cases coloured by ${title}${only}`, Math.floor(width / 8.6)).map((line) => [line, { "font-weight": 700 }]),
    ...wrapped(method ?? map.method, Math.floor(width / 7.2)).map((line) => [line, { fill: "#555" }]),
  ];
  const above = 16 * heading.length + 6;
  const height = above + Math.round(Math.min(440, width * 0.9));
  const place = (x, y) => [34 + (x * (width - 48)) / 1000, height - 34 - (y * (height - above - 48)) / 1000];
  const points = map.x.map((x, at) => place(x, map.y[at]));
  plot.dataset.name = `cases by ${title}`;
  // One path for each colour. Dark ones come last on a scale, so that doubt is not hidden.
  const paths = new Map([["#ececec", ""], [data.grey, ""], ...data.ramp.toReversed().map((ink) => [ink, ""])]);
  points.forEach(([x, y], at) => {
    const ink = picked === "" || data.cluster[map.case[at]] === +picked ? inks[at] : "#ececec";
    paths.set(ink, `${paths.get(ink) ?? ""}M${x.toFixed(1)} ${y.toFixed(1)}h.01`);
  });
  const size = Math.max(2, Math.min(7, (0.2 * width) / Math.sqrt(points.length)));
  const dots = [...paths].filter(([, d]) => d).map(([stroke, d]) => shape("path", { d, stroke, style: `stroke-linecap:${cap}` }));
  const text = (words, x, y, more) => shape("text", { x, y, "text-anchor": "middle", ...more }, words);
  const halo = { stroke: "#fff", "stroke-width": 4, "paint-order": "stroke", "font-weight": 700 };
  const taken = [];
  const names = (method ? [] : map.labels).flatMap(([cluster, ...at]) => {
    const [name, [x, y]] = [data.names[cluster], place(...at)];
    const words = name.length > 22 ? `${name.slice(0, 21)}…` : name;
    const half = 4.5 * words.length + 2;
    const middle = Math.max(half + 24, Math.min(width - half, x));
    const free = (top) => taken.every(([a, b, h]) => Math.abs(a - middle) > h + half || Math.abs(b - top) > 15);
    const top = [0, 16, -16, 32, -32].map((step) => y + step).find((t) => t > above + 16 && t < height - 30 && free(t));
    if (top === undefined || (picked !== "" && +picked !== cluster)) return [];
    taken.push([middle, top, half]);
    return [text(words, middle, top + 4, halo)];
  });
  let [left, bottom] = [24, key.length ? height + 16 : height];
  const keys = key.flatMap(([fill, name]) => {
    const room = name ? (fill === "none" ? 16 : 26) + 8 * name.length : 10;
    if (left + room > width) [left, bottom] = [24, bottom + 18];
    const x = (left += room) - room;
    const square = shape("rect", { x, y: bottom - 10, width: 10, height: 10, fill });
    return name ? [square, shape("text", { x: x + 14, y: bottom }, name)] : [square];
  });
  const rings = points.filter((_, at) => marked.has(map.case[at]));
  const whole = bottom + 6;
  plot.replaceChildren(
    shape(
      "svg",
      { width, height: whole, viewBox: `0 0 ${width} ${whole}`, "font-size": 12, "font-family": "sans-serif" },
      shape("rect", { width, height: whole, fill: "#fff" }),
      shape("path", { d: `M24 ${above}V${height - 24}H${width}`, fill: "none", stroke: "#767676" }),
      ...heading.map(([line, look], at) => shape("text", { x: 2, y: 14 + 16 * at, ...look }, line)),
      shape("g", { class: "dots", "stroke-width": size }, ...dots),
      ...rings.map(([cx, cy]) => shape("circle", { cx, cy, r: 7, fill: "none", stroke: "#000", "stroke-width": 2 })),
      ...names,
      text(map.titles[0], width / 2, height - 8),
      text(map.titles[1], -(height + above) / 2, 14, { transform: "rotate(-90)" }),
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
  if (found.length) said += exact.length ? " The first has exactly that id." : " None has exactly that id.";
  if (found.length > MOST_SHOWN) said += ` These are the first ${MOST_SHOWN}.`;
  if (!exact.length && data.dropped.includes(typed)) said += " That case was left out for missing values.";
  else if (!exact.length && data.id.length < data.total) said += " It may be among the others.";
  return [found, said];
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
  const save = make("span", { className: "save" });
  const offerRows = (name, words, chosen) => {
    const action = () => saveRows(name, [head(data), ...chosen.map((at) => facts(data, at))]);
    const button = Object.assign(saver("CSV", words, action), { textContent: `CSV of ${words}` });
    save.replaceChildren(...(chosen.length ? [button] : []));
  };
  const search = (typed) => {
    const [found, said] = typed ? lookUp(data, folded, typed) : [[], ""];
    const shown = found.slice(0, MOST_SHOWN);
    const exact = data.id[found[0]] === typed;
    const rows = shown.map((at) => row("td", facts(data, at)));
    if (exact) rows[0].className = "exact";
    answer.value = said;
    table.replaceChildren(...(found.length ? [row("th", head(data))] : []), ...rows);
    state.marked = new Set(exact ? shown.slice(0, 1) : shown);
    if (typed) offerRows(`cases with ${typed}`, `the ${many(found.length)} found`, found);
    else offerRows("cases", "the cases", [...data.id.keys()]);
  };
  const oninput = (event) => redraw(search(event.target.value.trim()));
  const box = make("label", {}, "Find a case ", make("input", { type: "search", placeholder: "its id", oninput }));
  search("");
  holder.replaceChildren(make("p", { className: "controls" }, box, save), answer, make("div", { className: "table found", tabIndex: 0 }, table));
}

document.querySelectorAll("[data-cases]").forEach(explore);
