"use strict";
// Buttons that save each figure and table, and the unfolding of what is printed.

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const fileName = (words) => words.replace(/[^\p{L}\p{N}.]+/gu, "-").replace(/^-|-$/g, "").toLowerCase();

function offer(name, content) {
  const href = URL.createObjectURL(content);
  make("a", { href, download: fileName(name) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function saver(kind, title, action) {
  return make("button", { type: "button", ariaLabel: `Save ${title} as ${kind}`, onclick: action }, kind);
}

// An apostrophe goes before what a spreadsheet would run as a formula, as in the exports.
function saveRows(name, rows) {
  const formula = /^(?=\s*[=+\-@]|[\t\r])(?![+-]?\d+(?:\.\d+)?(?:e[+-]?\d+)?$)/;
  const cell = (text) => `"${text.replace(formula, "'").replaceAll('"', '""')}"`;
  const lines = rows.map((row) => row.map(cell).join(",") + "\r\n");
  offer(`${name}.csv`, new Blob(["\ufeff", ...lines], { type: "text/csv" }));
}

for (const figure of document.querySelectorAll("figure")) {
  const plot = figure.querySelector(".plot");
  const title = plot.getAttribute("aria-label");
  const name = () => plot.dataset.name ?? title;
  const text = () => new XMLSerializer().serializeToString(plot.querySelector("svg"));
  const asSvg = () => offer(`${name()}.svg`, new Blob([text()], { type: "image/svg+xml" }));
  const asPng = async () => {
    const image = make("img", { src: `data:image/svg+xml,${encodeURIComponent(text())}` });
    await image.decode();
    const canvas = make("canvas", { width: 3 * image.width, height: 3 * image.height });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    canvas.toBlob((content) => offer(`${name()}.png`, content));
  };
  const buttons = [saver("SVG", title, asSvg), " ", saver("PNG", title, asPng)];
  figure.querySelector("figcaption").append(" ", make("span", { className: "save" }, ...buttons));
}

const taken = new Set(["cases"]);
for (const holder of document.querySelectorAll(".table")) {
  const heading = holder.closest("details, .block").querySelector("summary, h3");
  const title = (heading ?? holder.closest("section").querySelector("h2")).textContent;
  const own = fileName(holder.dataset.name || title);
  let name = taken.has(own) && holder.dataset.name ? fileName(`${title} ${own}`) : own;
  for (let number = 2; taken.has(name); number++) name = `${own}-${number}`;
  taken.add(name);
  const save = () => saveRows(name, holder.dataset.rows.split("\n").map((row) => row.split("\t")));
  holder.after(make("p", { className: "save" }, saver("CSV", `the table in ${title}`, save)));
}

let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open], .unprinted)")];
  folded.forEach((each) => (each.open = true));
});
addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)));
