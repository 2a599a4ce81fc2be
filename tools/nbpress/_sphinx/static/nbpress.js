"use strict";

for (const holder of document.querySelectorAll(".nbpress-plotly")) {
  if (!window.Plotly) {
    holder.append("This figure needs plotly.js, which could not be loaded.");
    continue;
  }
  const figure = JSON.parse(holder.querySelector("script").textContent);
  window.Plotly.newPlot(holder, { ...figure, config: { responsive: true, ...figure.config } });
}

for (const holder of document.querySelectorAll(".nbpress-vega, .nbpress-vegalite")) {
  if (!window.vegaEmbed) {
    holder.append("This chart needs Vega, which could not be loaded.");
    continue;
  }
  const chart = JSON.parse(holder.querySelector("script").textContent);
  const mode = holder.matches(".nbpress-vega") ? "vega" : "vega-lite";
  window.vegaEmbed(holder, chart, { mode, renderer: "svg", actions: false }).catch((error) => {
    holder.append(`This chart could not be drawn: ${error.message}`);
  });
}

// Older browsers lack the CSS that opens folded code, and CSS cannot close what a reader opened.
const folds = [...document.querySelectorAll("details.nbpress-code")];
for (const box of document.querySelectorAll(".nbpress-all-code input")) {
  box.addEventListener("change", () => folds.forEach((fold) => (fold.open = box.checked)));
}
addEventListener("beforeprint", () => {
  const closed = folds.filter((fold) => !fold.open);
  const show = (isOpen) => closed.forEach((fold) => (fold.open = isOpen));
  show(true);
  addEventListener("afterprint", () => show(false), { once: true });
});

// What scrolls must be reachable from the keyboard.
addEventListener("load", () => {
  for (const area of document.querySelectorAll(".output_area, .cell_output > *")) {
    if (area.scrollHeight > area.clientHeight + 1 || area.scrollWidth > area.clientWidth + 1) {
      area.tabIndex = 0;
    }
  }
});
