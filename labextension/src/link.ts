/** The line from a notebook to the workbench in its Python process, which ends in editor_link.py. */

import type { NotebookPanel } from "@jupyterlab/notebook";
import { type Kernel, KernelMessage } from "@jupyterlab/services";
import { type JSONObject, UUID } from "@lumino/coreutils";
import { Signal } from "@lumino/signaling";

import type { Diagnostic } from "./marks";

const TARGET = "kernel-workbench.v1";
const MENTION = /\bworkbench\b|%cl(?:kernel|devices)\b/;
// Python is idle for a moment between the cells of "Run All".
const BETWEEN_CELLS_MS = 100;

export interface Devices {
  current: string | null;
  devices: { id: string; name: string; platform: string }[];
  problem: string;
}

type Incoming =
  | ({ type: "devices" } & Devices)
  | { type: "diagnostics"; id: string; diagnostics: Diagnostic[] }
  | { type: "explorer"; message: object };

type Outgoing =
  | { type: "hello" }
  | { type: "use"; device: string }
  | { type: "diagnose"; id: string; cell: string; source: string }
  | { type: "explorer"; message: object };

type Context = NotebookPanel["context"];

export class Link {
  private static readonly links = new WeakMap<Context, Link>();

  /** Emitted when the link comes up or goes down. */
  readonly changed = new Signal<this, void>(this);
  readonly received = new Signal<this, Incoming>(this);
  private readonly executed = new Signal<this, void>(this);
  private loadedIn: Kernel.IKernelConnection | null = null;

  /** All views of one notebook share a link. */
  static of({ context }: NotebookPanel): Link {
    const link = Link.links.get(context) ?? new Link(context);
    Link.links.set(context, link);
    return link;
  }

  private constructor(private readonly context: Context) {
    const session = context.sessionContext;
    session.kernelChanged.connect(() => {
      this.drop();
      void this.find();
    });
    session.statusChanged.connect((_, status) => {
      if (["restarting", "autorestarting", "dead"].includes(status)) this.drop();
    });
    // Somebody else may restart the process, and then all that shows here is a new connection.
    session.connectionStatusChanged.connect((_, status) => {
      if (status === "connected") void this.find();
      else this.drop();
    });
    session.iopubMessage.connect((_, { header, parent_header: parent, content }) => {
      const { comm_id: comm, data, execution_state: state } = content as Record<string, unknown>;
      if (header.msg_type === "comm_msg" && comm === TARGET) this.received.emit(data as Incoming);
      const idle = header.msg_type === "status" && state === "idle";
      if (idle && (parent as Partial<KernelMessage.IHeader>).msg_type === "execute_request")
        this.executed.emit();
    });
    this.executed.connect(() => void this.find());
    void context.ready.then(() => this.find());
  }

  get connected(): boolean {
    return this.loadedIn !== null;
  }

  send(message: Outgoing): void {
    if (this.loadedIn) void ask(this.loadedIn, message);
  }

  /** What the compiler says of a cell's text, or null if the question is withdrawn or the link is down. */
  diagnose(cell: string, source: string, signal: AbortSignal): Promise<Diagnostic[] | null> {
    const session = this.context.sessionContext;
    const id = UUID.uuid4();
    return new Promise((resolve) => {
      if (!this.connected) return resolve(null);
      let timer: number | undefined;
      const finish = (diagnostics: Diagnostic[] | null) => {
        clearTimeout(timer);
        Signal.disconnectReceiver(signal);
        resolve(diagnostics);
      };
      // A build beside a running cell would slow it and spoil its timings, so Python drops the question then.
      const submit = () => {
        if (this.kernel?.status !== "idle") return;
        session.statusChanged.disconnect(askSoon, signal);
        this.send({ type: "diagnose", id, cell, source });
      };
      const askSoon = () => {
        clearTimeout(timer);
        timer = setTimeout(submit, BETWEEN_CELLS_MS);
      };
      this.received.connect((_, message) => {
        if (message.type === "diagnostics" && message.id === id) finish(message.diagnostics);
      }, signal);
      this.changed.connect(() => finish(null), signal);
      signal.addEventListener("abort", () => finish(null));
      session.statusChanged.connect(askSoon, signal);
      this.executed.connect(askSoon, signal);
      submit();
    });
  }

  private get kernel(): Kernel.IKernelConnection | null | undefined {
    return this.context.sessionContext.session?.kernel;
  }

  /** Connects if the workbench is loaded. A notebook that never mentions it is never asked. */
  private async find(): Promise<void> {
    const { kernel } = this;
    if (this.loadedIn || this.context.isDisposed || !kernel) return;
    if (![...this.context.model.cells].some((cell) => MENTION.test(cell.sharedModel.getSource()))) return;
    if (!(await ask(kernel)) || this.loadedIn || kernel !== this.kernel) return;
    this.loadedIn = kernel;
    this.changed.emit();
  }

  private drop(): void {
    if (!this.loadedIn) return;
    this.loadedIn = null;
    this.changed.emit();
  }
}

/**
 * Whether the workbench is loaded. If it is, it also gets `message`.
 *
 * A `comm_msg` would wait behind running cells or, in a subshell, show a busy notebook as idle. A
 * `comm_info_request` on the control channel does neither, and is harmless where nothing expects it.
 */
async function ask(kernel: Kernel.IKernelConnection, message?: Outgoing): Promise<boolean> {
  const request = KernelMessage.createMessage<KernelMessage.ICommInfoRequestMsg>({
    msgType: "comm_info_request",
    channel: "shell",
    session: kernel.clientId,
    content: { target_name: TARGET },
    metadata: (message ? { [TARGET]: message } : {}) as JSONObject,
  });
  const control = { ...request, channel: "control" } as unknown as KernelMessage.IControlMessage;
  try {
    const reply = await kernel.sendControlMessage(control, true).done;
    const { content } = reply as unknown as KernelMessage.ICommInfoReplyMsg;
    return content.status === "ok" && TARGET in content.comms;
  } catch {
    // The process ended first. Its successor is asked when it connects.
    return false;
  }
}
