"use strict";
const { charts, sliders } = JSON.parse(document.getElementById("data").textContent);
const chartElement = (id) => document.getElementById(`chart-${id}`);

function draw(id, traces, layout) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5d6879" };
  // Fixed ranges let a finger scroll the page across a chart.
  const axis = {
    automargin: true, fixedrange: true, ticks: "", ticklabelstandoff: 4,
    gridcolor: "#eef0f5", zeroline: false, zerolinecolor: "#a8b1bf",
  };
  const shared = { font, showlegend: false, hovermode: "closest", dragmode: false, margin: { l: 8, r: 14, t: 10, b: 8 } };
  const axes = { xaxis: { ...axis, ...layout.xaxis }, yaxis: { ...axis, ...layout.yaxis } };
  const hoverlabel = { namelength: -1 };
  Plotly.newPlot(chartElement(id), traces, { ...shared, ...axes, hoverlabel }, { displayModeBar: false, responsive: true });
}

// A ring on each curve follows the slider.
function moveRings(step) {
  const { recall, fall_out, precision, profit } = step.at;
  const places = { roc: [fall_out, recall], pr: [recall, precision], profit: [Number(step.text.threshold), profit] };
  for (const [id, [x, y]] of Object.entries(places)) {
    if (!charts[id]) continue;
    const ring = {
      type: "circle", xsizemode: "pixel", ysizemode: "pixel", xanchor: x, yanchor: y,
      x0: -8, x1: 8, y0: -8, y1: 8, line: { color: "#172033", width: 1.5 },
    };
    Plotly.relayout(chartElement(id), { shapes: Number.isFinite(x) && Number.isFinite(y) ? [ring] : [] });
  }
}

function startExplorer() {
  const [explorer, range, menu, rates] = ["explorer", "threshold", "series", "rates"].map((id) => document.getElementById(id));

  function show() {
    const step = sliders[menu.selectedIndex].steps[range.valueAsNumber];
    for (const element of explorer.querySelectorAll("[data-show]")) {
      element.textContent = step.text[element.dataset.show];
      element.classList.toggle("undefined", element.textContent === "undefined");
    }
    range.setAttribute("aria-valuetext", step.text.threshold);
    moveRings(step);
  }

  function choose() {
    const { steps, start, rates: titles } = sliders[menu.selectedIndex];
    const kept = steps.findIndex((step) => step.text.threshold === range.getAttribute("aria-valuetext"));
    range.max = steps.length - 1;
    range.value = kept < 0 ? start : kept;
    rates.replaceChildren();
    for (const [name, title] of Object.entries(titles)) {
      const entry = rates.appendChild(document.createElement("div"));
      entry.appendChild(document.createElement("dt")).textContent = title;
      entry.appendChild(document.createElement("dd")).dataset.show = name;
    }
    show();
  }

  range.addEventListener("input", show);
  menu.addEventListener("change", choose);
  choose();
}

for (const [id, [traces, layout]] of Object.entries(charts)) draw(id, traces, layout);
if (sliders.length) startExplorer();
