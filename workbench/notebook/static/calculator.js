// Draws the curves and sliders of the occupancy calculator. Python works out every figure.

const SVG = "http://www.w3.org/2000/svg";
const KNOBS = {
  local_size: { label: "Local size", format: String },
  registers: { label: "Registers", format: String },
  local_memory: { label: "Local memory", format: (n) => `${+(n / 1024).toFixed(2)} KiB` },
};

function add(parent, tag, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

// One curve over one slider. Both run over the positions of the knob's values, so they line up.
function panel(parent, name, model) {
  const { label, format } = KNOBS[name];
  const root = add(parent, "label", "wbc-knob");
  const head = add(root, "div", "wbc-head", `${label} `);
  const shown = add(head, "b", "");
  const chart = add(root, "div", "wbc-chart");
  for (const level of [0, 50, 100]) {
    add(chart, "span", "wbc-level wbc-dim", `${level}%`).style.bottom = `${level}%`;
  }
  const svg = chart.appendChild(document.createElementNS(SVG, "svg"));
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  const line = svg.appendChild(document.createElementNS(SVG, "polyline"));
  const dot = add(chart, "span", "wbc-dot");
  const slider = Object.assign(add(root, "input", ""), { type: "range", min: 0 });
  slider.setAttribute("aria-label", label);
  // JupyterLab would take the arrow keys for itself.
  slider.dataset.lmSuppressShortcuts = "true";
  const ends = add(root, "div", "wbc-ends wbc-dim");
  const [first, last] = [add(ends, "span", ""), add(ends, "span", "")];
  let knob;

  const across = (index) => (100 * index) / Math.max(knob.values.length - 1, 1);
  function mark(index) {
    slider.value = index;
    shown.textContent = format(knob.values[index]);
    slider.setAttribute("aria-valuetext", shown.textContent);
    dot.style.left = `${across(index)}%`;
    dot.style.bottom = `${100 * knob.fractions[index]}%`;
  }
  slider.addEventListener("input", () => {
    mark(slider.valueAsNumber);
    model.set(name, knob.values[slider.valueAsNumber]);
    model.save_changes();
  });

  return (next) => {
    knob = next;
    slider.max = knob.values.length - 1;
    first.textContent = format(knob.values[0]);
    last.textContent = format(knob.values.at(-1));
    line.setAttribute("points", knob.fractions.map((share, i) => `${across(i)},${100 - 100 * share}`).join(" "));
    // The slider may have moved on since Python worked this out.
    const index = knob.values.indexOf(model.get(name));
    mark(index < 0 ? knob.values.indexOf(knob.value) : index);
  };
}

function render({ model, el }) {
  const root = add(el, "div", "wbc");
  const panels = add(root, "div", "wbc-knobs");
  const card = add(root, "div", "");
  card.setAttribute("aria-live", "polite");
  const updates = {};

  function update() {
    const view = model.get("view");
    for (const knob of view.knobs) {
      (updates[knob.name] ??= panel(panels, knob.name, model))(knob);
    }
    // Python has escaped all the text in it.
    card.innerHTML = view.card;
  }
  update();
  model.on("change:view", update);
  return () => model.off("change:view", update);
}

export default { render };
