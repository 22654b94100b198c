"use strict";
for (const block of document.querySelectorAll(".block.search")) {
  const input = block.querySelector("input");
  if (!input) continue;
  const rows = [...block.querySelectorAll("tbody tr")];
  const cells = rows.map((row) => [0, 1].map((at) => row.cells[at].textContent.toLowerCase()));
  const clusters = new Set(cells.map(([, cluster]) => cluster));
  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    // A cluster's number is part of most numeric ids, so a whole name matches only itself.
    const matches = clusters.has(wanted)
      ? (text) => text === wanted
      : (text) => text.includes(wanted);
    rows.forEach((row, at) => (row.hidden = wanted !== "" && !cells[at].some(matches)));
    const found = rows.filter((row) => !row.hidden).length.toLocaleString("en");
    block.querySelector("output").value = wanted
      ? `${found} of the ${rows.length.toLocaleString("en")} listed`
      : "";
  });
  block.querySelector("p.search").hidden = false;
}
