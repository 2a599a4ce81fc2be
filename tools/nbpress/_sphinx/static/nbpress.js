"use strict";

for (const holder of document.querySelectorAll(".nbpress-plotly")) {
  if (!window.Plotly) {
    holder.append("This figure needs plotly.js, which could not be loaded.");
    continue;
  }
  const figure = JSON.parse(holder.querySelector("script").textContent);
  window.Plotly.newPlot(holder, { ...figure, config: { responsive: true, ...figure.config } });
}

// What scrolls must be reachable from the keyboard.
addEventListener("load", () => {
  for (const area of document.querySelectorAll(".output_area, .cell_output > *")) {
    if (area.scrollHeight > area.clientHeight + 1 || area.scrollWidth > area.clientWidth + 1) {
      area.tabIndex = 0;
    }
  }
});
