// Draws the strips that Python describes with plotly.js, and reports what the user drags.

const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false, typesetMath: false };

const PATIENCE = 5000; // Milliseconds for the kernel to answer.

// The kernel sends plotly.js once for each page, so that nothing comes from the network.
// A widget that a busy page took two seconds to start never hears the kernel: anywidget has given
// up on it. So every widget asks, and one that gets no answer has itself replaced.
function library(model) {
  return new Promise((resolve) => {
    const waiting = setTimeout(() => model.send({ event: "unanswered" }), PATIENCE);
    model.on("msg:custom", (_, buffers) => {
      clearTimeout(waiting);
      const script = new Blob(buffers, { type: "text/javascript" });
      window.sysidPlotly ??= import(URL.createObjectURL(script)).then(() => window.Plotly);
      resolve(window.sysidPlotly);
    });
    model.send({ event: "library", needed: !window.sysidPlotly });
  });
}

function numbers(view) {
  return new Float64Array(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

// As text, since plotly.js would move a number of milliseconds into the browser's time zone.
function dates(milliseconds) {
  return Array.from(milliseconds, (ms) => new Date(ms).toISOString().slice(0, -1));
}

// Until plotly.js has come, and so for good in a saved notebook that has no kernel: the bare lines.
function sketch({ traces, layout }) {
  const lines = traces.filter(({ line }) => line);
  const span = (axis) =>
    lines
      .flatMap((trace) => [...numbers(trace[axis])])
      .filter(Number.isFinite)
      .reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
  const [[left, right], [bottom, top]] = [span("x"), layout.yaxis.range ?? span("y")];
  const paths = lines.map(({ x, y, line }) => {
    const values = numbers(y);
    const points = Array.from(numbers(x), (time, k) => {
      const place = [(time - left) / (right - left), (top - values[k]) / (top - bottom || 1)];
      return Number.isFinite(values[k]) ? (Number.isFinite(values[k - 1]) ? "L" : "M") + place : "";
    });
    return `<path d="${points.join("")}" stroke="${line.color}" vector-effect="non-scaling-stroke"/>`;
  });
  const size = `width="100%" height="${layout.height}" viewBox="-0.06 -0.05 1.07 1.1"`;
  return `<svg class="sysid-sketch" ${size} preserveAspectRatio="none" fill="none">${paths.join("")}</svg>`;
}

function render({ model, el }) {
  let Plotly;
  const graphs = () => [...el.querySelectorAll(".sysid-graph")];

  function addStrip() {
    const strip = el.appendChild(document.createElement("div"));
    strip.innerHTML = '<div class="sysid-key"></div><div class="sysid-graph"></div>';
    return strip;
  }

  function listen(graph) {
    graph.on("plotly_relayout", (change) => {
      const span = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
      if (!span.includes(undefined)) model.send({ event: "zoom", span });
    });
    graph.on("plotly_doubleclick", () => model.send({ event: "whole" }));
    graph.on("plotly_selected", (selection) => {
      if (!selection?.range) return;
      model.send({ event: "mark", span: selection.range.x });
      requestAnimationFrame(draw); // Without the outline of the selection.
    });
  }

  function draw() {
    if (!el.clientWidth) return;
    const strips = model.get("strips");
    if (!Plotly) {
      el.innerHTML = strips.map((s) => `<div class="sysid-key">${s.key}</div>${sketch(s)}`).join("");
      return;
    }
    for (const graph of graphs().slice(strips.length)) {
      Plotly.purge(graph);
      graph.parentNode.remove();
    }
    strips.forEach(({ key, traces, layout }, i) => {
      const fresh = !el.children[i];
      const [head, graph] = (el.children[i] ?? addStrip()).children;
      const times = layout.xaxis.type === "date" ? (x) => dates(numbers(x)) : numbers;
      const data = traces.map((trace) => ({ ...trace, x: times(trace.x), y: numbers(trace.y) }));
      head.innerHTML = key;
      Plotly.react(graph, data, { ...structuredClone(layout), width: el.clientWidth }, CONFIG);
      if (fresh) listen(graph);
    });
  }

  let width = 0;
  const resizing = new ResizeObserver(() => {
    if (el.clientWidth !== width) requestAnimationFrame(draw);
    width = el.clientWidth;
  });
  resizing.observe(el);
  model.on("change:strips", draw);
  library(model).then((loaded) => {
    Plotly = loaded;
    el.replaceChildren();
    draw();
  });
  return () => {
    resizing.disconnect();
    graphs().forEach((graph) => Plotly.purge(graph));
  };
}

export default { render };
