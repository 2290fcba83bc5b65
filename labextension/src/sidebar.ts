/** The device explorer of the active notebook, in a sidebar. */

import type { INotebookTracker } from "@jupyterlab/notebook";
import { Signal } from "@lumino/signaling";
import { Widget } from "@lumino/widgets";

import { mount } from "../../workbench/notebook/static/explorer.js";
import { chipIcon } from "./icon";
import { Link } from "./link";
import { loadWorkbench } from "./starters";

export class Sidebar extends Widget {
  private readonly heading = document.createElement("h2");
  private readonly body = document.createElement("div");
  private unmount?: () => void;

  constructor(private readonly tracker: INotebookTracker) {
    super();
    this.id = "kernel-workbench-devices";
    this.title.icon = chipIcon;
    this.title.caption = "Devices";
    this.addClass("wb-sidebar");
    this.node.append(this.heading, this.body);
    tracker.currentChanged.connect(this.follow, this);
    this.follow();
  }

  private follow(): void {
    const panel = this.tracker.currentWidget;
    this.unmount?.();
    this.unmount = undefined;
    Signal.disconnectReceiver(this.body);
    this.body.replaceChildren();
    const link = panel && !panel.isDisposed ? Link.of(panel) : undefined;
    link?.changed.connect(() => this.follow(), this.body);
    panel?.context.pathChanged.connect(() => this.follow(), this.body);
    this.heading.textContent = link ? `Devices · ${panel?.context.path.split("/").at(-1)}` : "Devices";

    if (!panel || !link) {
      this.explain("Open a notebook to see the devices that it can use.");
    } else if (!link.connected) {
      const button = document.createElement("button");
      button.className = "jp-mod-styled jp-mod-accept";
      button.textContent = "Load the workbench";
      button.onclick = () => void loadWorkbench(panel);
      this.explain("This notebook has not run %load_ext workbench.").after(button);
    } else {
      this.unmount = mount(this.body, {
        send: (message) => link.send({ type: "explorer", message }),
        onMessage(handler) {
          link.received.connect((_, each) => each.type === "explorer" && handler(each.message), handler);
          return () => Signal.disconnectReceiver(handler);
        },
      });
    }
  }

  private explain(text: string): HTMLElement {
    const paragraph = this.body.appendChild(document.createElement("p"));
    paragraph.textContent = text;
    return paragraph;
  }
}
