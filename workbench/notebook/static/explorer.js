// The device explorer. `mount` draws it in an element and talks to a Feed (explorer_feed.py).
// Text from drivers and files only ever becomes text nodes and attribute values.

const HEARTBEAT_MS = 15000; // well inside the feed's lease
const ANSWER_MS = 200; // an idle kernel answers sooner
const MOST_CELLS = 1024;
const MOST_OPENED = 12; // with more platforms than this, only the current one starts open

function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes.map((each) => `wbx-${each}`));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value != null) node.setAttribute(key, value);
  }
  node.append(...children.flat().filter((child) => child));
  return node;
}

const percent = (share) => `${Math.round(100 * share)}%`;
const bar = (share) => h("span.bar", {}, h("span", { style: `width:${percent(Math.min(share, 1))}` }));
const meter = (label, share, text) => h("div.meter", {}, h("span", {}, label), bar(share), h("span", {}, text));
const queuesOf = (state, id) => state.live[id]?.queues ?? [];
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** The tree of platforms, devices, compute units and memory spaces. Only open branches are drawn. */
class Tree {
  constructor(view) {
    this.view = view;
    this.open = new Map();
    this.rows = [];
    this.element = h("div.tree", { role: "tree", "aria-label": "Devices", onkeydown: (e) => this.key(e) });
  }

  draw() {
    const { topology, state, devices } = this.view;
    const focused = this.element.contains(document.activeElement);
    this.rows = [];
    this.painters = new Map();
    const hosts = [...new Set(topology.platforms.map((platform) => platform.host))];
    const grouped = hosts.length > 1;
    for (const host of hosts) {
      const name = [h("span.name", {}, host || "Unknown host"), h("span.tag", {}, "host")];
      if (grouped && !this.add(`host ${host}`, 1, "host", name, true)) continue;
      topology.platforms.forEach((each, index) => each.host === host && this.platform(each, index, 1 + grouped));
    }
    this.element.replaceChildren(...this.rows.map((row) => row.element));
    if (!devices.size) this.element.append(h("p.empty", {}, "No devices. Run workbench doctor to see why."));
    for (const id of this.painters.keys()) this.paint(id);
    const cursor = [this.cursor, `device ${state.current}`].map((key) => this.rows.find((r) => r.key === key));
    this.focus(cursor[0] ?? cursor[1] ?? this.rows[0], focused);
  }

  /** Adds a row, and says whether it is open. `opened` is how it starts, and is left out for a leaf. */
  add(key, level, kind, content, opened, device) {
    if (opened !== undefined && !this.open.has(key)) this.open.set(key, opened);
    const row = { key, level, device, open: this.open.get(key) };
    const toggle = (event) => (event.stopPropagation(), this.toggle(row));
    row.element = h(
      `div.row.${kind}`,
      {
        role: "treeitem",
        tabindex: -1,
        "aria-level": level,
        "aria-expanded": row.open,
        "data-device": device?.id,
        style: `--level:${level - 1}`,
        onclick: () => this.activate(row),
      },
      h("span.twisty", row.open === undefined ? {} : { onclick: toggle }),
      content,
    );
    this.rows.push(row);
    return row.open;
  }

  platform(platform, index, level) {
    const near = platform.devices.some((device) => device.id === this.view.shown);
    const content = [h("span.name", { title: platform.name }, platform.name), h("span.note", {}, platform.version)];
    const open = near || this.view.topology.platforms.length <= MOST_OPENED;
    if (!this.add(`platform ${index}`, level, "platform", content, open)) return;
    for (const device of platform.devices) this.device(device, level + 1);
  }

  queue(device, name, level) {
    const status = h("span.status");
    this.add(`queue ${name} ${device.id}`, level, "queue", [h("span.radio"), `Queue ${name}`, status]);
    const row = Object.assign(this.rows.at(-1), { device, queue: name });
    return { row: row.element, status };
  }

  device(device, level) {
    const status = h("span.status");
    const name = h("span.name", { title: device.name }, device.name);
    const content = [h("span.radio"), name, h("span.tag", {}, device.kind), status];
    const kind = device.here ? "device" : "device.foreign";
    const open = this.add(`device ${device.id}`, level, kind, content, device.id === this.view.shown, device);
    const painter = { row: this.rows.at(-1).element, status, cells: [] };
    painter.queues = queuesOf(this.view.state, device.id).map(([name]) => this.queue(device, name, level + 1));
    this.painters.set(device.id, painter);
    if (open && this.add(`units ${device.id}`, level + 1, "group", device.units_text, true)) {
      const length = Math.min(device.units, MOST_CELLS);
      painter.cells = Array.from({ length }, () => h("span.cell"));
      const more = device.units > length && h("span.note", {}, `and ${device.units - length} more`);
      const grid = h("span.grid", { role: "img", "aria-label": device.units_text }, painter.cells, more);
      this.add(`grid ${device.id}`, level + 1, "leaf", grid);
    }
    if (open && this.add(`spaces ${device.id}`, level + 1, "group", "Memory spaces", true)) {
      device.spaces.forEach(([kind, size, meaning], index) => {
        const content = [h("span.name", { title: meaning }, kind), h("span.size", { title: meaning }, size)];
        this.add(`space ${index} ${device.id}`, level + 1, "leaf", content);
      });
      const ways = device.ways.map(([kind, meaning]) => h("span.tag", { title: meaning }, kind));
      if (ways.length) this.add(`ways ${device.id}`, level + 1, "leaf", h("span.grid", {}, ways));
    }
    for (const part of device.parts) this.device(part, level + 1);
  }

  paint(id) {
    const painter = this.painters.get(id);
    if (!painter) return;
    const { state, shown } = this.view;
    const live = state.live[id] ?? {};
    painter.row.setAttribute("aria-selected", id === state.current);
    painter.row.classList.toggle("wbx-shown", id === shown);
    painter.row.classList.toggle("wbx-pending", id === state.pending?.id);
    const marks = [
      id === state.pending?.id && h("span.tag.accent", {}, "next cell"),
      live.restarts && h("span.tag.warning", { title: live.restarts }, "restarted"),
      live.running && h("span.running", { title: `Running ${live.running}` }, live.running),
      live.load != null && h("span", { title: `Load ${percent(live.load)}` }, bar(live.load)),
    ];
    painter.status.replaceChildren(...marks.filter((mark) => mark));
    queuesOf(state, id).forEach(([queue, waiting], index) => {
      const { row, status } = painter.queues[index];
      row.setAttribute("aria-selected", id === state.current && queue === state.queue);
      row.classList.toggle("wbx-pending", same(state.pending, { id, queue }));
      status.textContent = waiting ? `${waiting} pending` : "";
    });
    // Only a CPU tells the load of each compute unit.
    const cores = live.cores?.length === painter.cells.length ? live.cores : [];
    painter.cells.forEach((cell, index) => {
      cell.style.setProperty("--load", percent(cores[index] ?? 0));
      cell.title = `Compute unit ${index}` + (cores.length ? `: ${percent(cores[index])} busy` : "");
    });
  }

  focus(row, move = true) {
    if (!row) return;
    for (const other of this.element.querySelectorAll('[tabindex="0"]')) other.tabIndex = -1;
    row.element.tabIndex = 0;
    if (!move) return;
    this.cursor = row.key;
    row.element.focus();
  }

  toggle(row) {
    if (row.open === undefined) return;
    this.open.set(row.key, !row.open);
    this.cursor = row.key;
    this.draw();
  }

  activate(row) {
    this.focus(row);
    if (row.device) this.view.choose(row.device, row.queue);
    else this.toggle(row);
  }

  key(event) {
    const at = this.rows.findIndex((row) => row.element === event.target);
    const row = this.rows[at];
    if (!row || event.shiftKey || event.ctrlKey || event.altKey || event.metaKey) return;
    const go = (target) => {
      this.focus(target);
      if (target?.device) this.view.show(target.device.id);
    };
    const parent = () => this.rows.slice(0, at).findLast((other) => other.level < row.level);
    const action = {
      ArrowDown: () => go(this.rows[at + 1]),
      ArrowUp: () => go(this.rows[at - 1]),
      ArrowRight: () => (row.open === false ? this.toggle(row) : go(this.rows[at + 1])),
      ArrowLeft: () => (row.open ? this.toggle(row) : go(parent())),
      Home: () => go(this.rows[0]),
      End: () => go(this.rows.at(-1)),
      Enter: () => this.activate(row),
      " ": () => this.activate(row),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}

/** One device in full, or two side by side. */
class Details {
  constructor(view) {
    this.view = view;
    this.head = h("div.head");
    this.live = h("div.live");
    this.table = h("div.properties", { tabindex: 0, role: "region", "aria-label": "Properties" });
    const redraw = () => this.drawTable();
    const label = "Search properties";
    this.search = h("input.search", { type: "search", placeholder: label, "aria-label": label, oninput: redraw });
    this.other = h("select.compare", { "aria-label": "Compare with", onchange: redraw });
    const tools = h("div.tools", {}, this.search, this.other);
    this.element = h("div.details", {}, this.head, this.live, tools, this.table);
  }

  get device() {
    return this.view.devices.get(this.view.shown);
  }

  draw() {
    const device = this.device;
    this.element.hidden = !device;
    if (!device) return;
    const others = [...this.view.devices.values()].filter((each) => each !== device);
    const kept = others.some((each) => each.id === this.other.value) ? this.other.value : "";
    const options = others.map((each) => new Option(`${each.id}: ${each.name}`, each.id));
    this.other.replaceChildren(new Option("Compare with…", ""), ...options);
    this.other.value = kept;
    this.other.hidden = !others.length;
    const parts = [
      h("div.title", {}, h("strong", {}, device.name), h("code", {}, device.id)),
      h("div.features", {}, device.features.map((feature) => h("span.tag", {}, feature))),
      device.notes.map((note) => h("div.note", {}, note)),
      device.partition && this.partitionForm(device),
    ];
    this.head.replaceChildren(...parts.flat().filter((part) => part));
    this.paint();
    this.drawTable();
  }

  partitionForm(device) {
    const counts = h("input.counts", { value: device.partition, "aria-label": "Compute units of each sub-device" });
    const onsubmit = (event) => {
      event.preventDefault();
      this.view.ask({ type: "partition", id: device.id, counts: counts.value });
    };
    const button = h("button", { type: "submit" }, "Partition");
    return h("form.partition", { onsubmit }, button, "into", counts, "compute units");
  }

  paint() {
    const live = this.view.state.live[this.view.shown] ?? {};
    const lines = [
      live.load != null && meter("Load", live.load, percent(live.load)),
      live.memory && meter("Memory", ...live.memory),
      this.device?.here && h("div.counters", {}, live.counters ?? "No launches yet",
        live.restarts && h("span.tag.warning", {}, live.restarts),
        live.running && h("span.running", {}, `running ${live.running}`)),
    ];
    this.live.replaceChildren(...lines.filter((line) => line));
  }

  drawTable() {
    const { properties, meanings } = this.view.topology;
    const devices = [this.device, this.view.devices.get(this.other.value)].filter((each) => each);
    const columns = devices.map((device) => new Map(device.properties.map((index) => properties[index])));
    const present = new Set(columns.flatMap((column) => [...column.keys()]));
    const names = new Set([...Object.keys(meanings).filter((name) => present.has(name)), ...present]);
    const plain = (text) => text.toLowerCase().replace(/[_-]/g, " ");
    const words = plain(this.search.value).split(/\s+/);
    const rows = [];
    for (const name of names) {
      const values = columns.map((column) => column.get(name) || "–");
      const meaning = Object.hasOwn(meanings, name) ? meanings[name] : "";
      const text = plain([name, meaning, ...values].join(" "));
      if (!words.every((word) => text.includes(word))) continue;
      const pieces = name.replace(/^CL_(DEVICE_)?/, "").split(/(?<=_)/);
      const label = h("th", { scope: "row", title: name }, pieces.flatMap((piece) => [piece, h("wbr")]));
      if (meaning) label.append(h("div.meaning", {}, meaning));
      const cells = values.map((value) => h("td", {}, h("div.value", {}, value)));
      rows.push(h(new Set(values).size > 1 ? "tr.differs" : "tr", {}, label, cells));
    }
    const titles = devices.map((device) => h("th", { scope: "col", title: device.name }, device.id));
    const head = devices.length > 1 && h("thead", {}, h("tr", {}, h("td"), titles));
    const none = present.size ? "No property matches." : "This topology records no properties.";
    this.table.replaceChildren(rows.length ? h("table", {}, head, h("tbody", {}, rows)) : h("p.empty", {}, none));
  }
}

class View {
  constructor(send) {
    this.send = send;
    this.devices = new Map();
    this.state = { live: {} };
    this.tree = new Tree(this);
    this.details = new Details(this);
    this.summary = h("span.summary", { role: "status" }, "Looking for devices…");
    this.refresh = h("button", { title: "Look for new drivers", onclick: () => this.lookAgain() }, "Refresh");
    this.problems = h("div.problems");
    this.error = h("div.error", { role: "alert" });
    const header = h("div.header", {}, this.summary, this.refresh);
    const panes = h("div.panes", {}, this.tree.element, this.details.element);
    this.details.element.hidden = true;
    // The attribute keeps JupyterLab's own shortcuts, such as the arrow keys, out of the explorer.
    this.element = h("div", { class: "wbx", "data-lm-suppress-shortcuts": true }, header, this.error, this.problems, panes);
  }

  ask(message) {
    this.error.textContent = "";
    this.send(message);
  }

  lookAgain() {
    this.refresh.disabled = true;
    this.ask({ type: "refresh" });
  }

  choose(device, queue = "default") {
    this.show(device.id);
    if (!device.here) return;
    this.ask({ type: "use", id: device.id, queue });
    // A kernel that is busy may not read the message until its cell ends.
    this.asked = { id: device.id, queue };
    setTimeout(() => this.setState(this.told), ANSWER_MS);
  }

  show(id) {
    if (id === this.shown) return;
    const before = this.shown;
    this.shown = id;
    for (const each of [before, id]) this.tree.paint(each);
    this.details.draw();
  }

  receive(message) {
    if (message.type === "error") {
      this.error.textContent = message.text;
      this.refresh.disabled = false;
      this.asked = undefined;
      if (this.told) this.setState(this.told);
    } else if (message.type === "topology") this.setTopology(message.topology, message.state);
    else if (message.type === "state" && this.topology) this.setState(message.state);
  }

  setTopology(topology, state) {
    this.refresh.disabled = false;
    if (same(topology, this.topology)) return this.setState(state);
    const all = topology.platforms.flatMap((platform) => platform.devices.flatMap((d) => [d, ...d.parts]));
    this.devices = new Map(all.map((device) => [device.id, device]));
    const follow = state.current !== this.state.current || !this.devices.has(this.shown);
    if (follow) this.shown = this.devices.has(state.current) ? state.current : topology.best;
    this.topology = topology;
    this.state = this.told = state;
    this.refresh.hidden = !topology.local;
    const problem = (p) => h("div.problem", {}, h("strong", {}, p.driver), `: ${p.cause}`, h("div", {}, p.fix));
    this.problems.replaceChildren(...topology.problems.map(problem));
    this.tree.draw();
    this.details.draw();
    this.drawSummary();
  }

  setState(told) {
    const before = this.state;
    const choices = [{ id: told.current, queue: told.queue }, told.pending];
    if (choices.some((choice) => same(choice, this.asked))) this.asked = undefined;
    const state = { ...told, pending: this.asked ?? told.pending };
    // A choice can take effect and be undone between two messages.
    const moved = before.current !== state.current || (this.told.pending && !told.pending);
    this.told = told;
    this.state = state;
    const ids = new Set([...Object.keys(before.live), ...Object.keys(state.live)]);
    const changed = [...ids].filter((id) => !same(before.live[id], state.live[id]));
    const names = (of, id) => queuesOf(of, id).map(([name]) => name);
    if (changed.some((id) => !same(names(before, id), names(state, id)))) this.tree.draw();
    if (changed.includes(this.shown)) this.details.paint();
    if (["current", "queue", "pending"].some((key) => !same(before[key], state[key]))) {
      changed.push(before.current, before.pending?.id, state.current, state.pending?.id);
      if (moved && this.devices.has(state.current)) this.show(state.current);
      this.drawSummary();
    }
    for (const id of changed) this.tree.paint(id);
  }

  drawSummary() {
    const { current, queue, pending } = this.state;
    const named = (id, queue) => [
      h("strong", {}, this.devices.get(id).name),
      " ",
      h("code", {}, id),
      queue === "default" ? "" : `, queue ${queue}`,
    ];
    const parts = this.devices.has(current) ? ["Kernels run on ", ...named(current, queue)] : [this.topology.summary];
    if (this.devices.has(pending?.id)) parts.push("; from the next cell on ", ...named(pending.id, pending.queue));
    this.summary.replaceChildren(...parts);
  }
}

/**
 * Draws the explorer in `element`, and returns a function that removes it.
 * `transport.send(message)` goes to the feed; `transport.onMessage(handler)` returns how to unsubscribe.
 * `initial` is a message to draw before the feed answers.
 */
export function mount(element, transport, initial) {
  const id = Math.random().toString(36).slice(2);
  const send = (message) => transport.send({ ...message, view: id });
  const view = new View(send);
  element.append(view.element);
  if (initial) view.receive(initial);
  const unsubscribe = transport.onMessage((message) => view.receive(message));

  let onScreen = false;
  let heartbeat;
  const watch = () => {
    const visible = onScreen && !document.hidden;
    if (heartbeat !== undefined && visible === (heartbeat !== null)) return;
    clearInterval(heartbeat);
    heartbeat = visible ? setInterval(() => send({ type: "alive" }), HEARTBEAT_MS) : null;
    send({ type: visible ? "hello" : "away" });
  };
  const observer = new IntersectionObserver((entries) => {
    onScreen = entries.at(-1).isIntersecting;
    watch();
  });
  observer.observe(view.element);
  document.addEventListener("visibilitychange", watch);

  return () => {
    observer.disconnect();
    document.removeEventListener("visibilitychange", watch);
    unsubscribe?.();
    view.element.remove();
    clearInterval(heartbeat);
    send({ type: "bye" });
  };
}

/** The anywidget front end. */
export default {
  render({ model, el }) {
    const transport = {
      send(message) {
        // A widget's messages wait behind every queued cell. The JupyterLab extension has a line that does not.
        const detail = { type: "relay", feed: model.get("feed"), message };
        const relay = new CustomEvent("workbench-explorer", { detail, bubbles: true, cancelable: true });
        if (["use", "partition", "refresh"].includes(message.type) && !el.dispatchEvent(relay)) return;
        try {
          model.send(message);
        } catch (error) {
          // A widget that was saved with the notebook, or outlived its kernel, has nobody to talk to.
          console.debug("The explorer has no kernel.", error);
        }
      },
      onMessage(handler) {
        model.on("msg:custom", handler);
        return () => model.off("msg:custom", handler);
      },
    };
    return mount(el, transport, model.get("initial"));
  },
};
