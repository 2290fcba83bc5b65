/** The current device, in a notebook's toolbar. */

import type { NotebookPanel } from "@jupyterlab/notebook";
import { Signal } from "@lumino/signaling";
import { Widget } from "@lumino/widgets";

import { chipIcon } from "./icon";
import { type Devices, Link } from "./link";

class DevicePicker extends Widget {
  private readonly select = document.createElement("select");

  constructor(link: Link) {
    super();
    this.addClass("wb-device-picker");
    this.select.setAttribute("aria-label", "Device");
    this.select.disabled = true;
    this.select.append(new Option("Finding devices…"));
    this.select.onchange = () => link.send({ type: "use", device: this.select.value });
    this.node.append(chipIcon.element({ tag: "span" }), this.select);
    link.received.connect((_, message) => {
      if (message.type === "devices") this.list(message);
    }, this);
    link.send({ type: "hello" });
  }

  private list({ current, devices, problem }: Devices): void {
    const options = devices.map(({ id, name }) => new Option(`${id} · ${name}`, id, false, id === current));
    const chosen = devices.find(({ id }) => id === current);
    if (!chosen) options.unshift(Object.assign(new Option("No device", "", false, true), { disabled: true }));
    this.select.replaceChildren(...options);
    this.select.disabled = !devices.length;
    this.node.title = problem || `Kernels run on ${chosen?.name} (${chosen?.platform})`;
    this.toggleClass("wb-mod-problem", problem !== "");
  }
}

/** Shows the picker whenever the notebook has the workbench loaded. */
export function addDevicePicker(panel: NotebookPanel): void {
  const link = Link.of(panel);
  // An explorer widget offers its clicks to this line, which no queued cell holds up.
  panel.node.addEventListener("workbench-explorer", (event) => {
    if (!link.connected) return;
    event.preventDefault();
    link.send({ type: "explorer", message: (event as CustomEvent<object>).detail });
  });
  let picker: DevicePicker | undefined;
  const update = () => {
    picker?.dispose();
    picker = link.connected ? new DevicePicker(link) : undefined;
    if (picker && !panel.toolbar.insertBefore("kernelName", "workbenchDevice", picker)) {
      panel.toolbar.addItem("workbenchDevice", picker);
    }
  };
  link.changed.connect(update, panel);
  panel.disposed.connect(() => Signal.disconnectBetween(link, panel));
  update();
}
