/** The line from a notebook to the workbench in its Python process. workbench/notebook/link.py is the other end. */

import type { NotebookPanel } from "@jupyterlab/notebook";
import { type Kernel, KernelMessage } from "@jupyterlab/services";
import { type JSONObject, UUID } from "@lumino/coreutils";
import { Signal } from "@lumino/signaling";

import type { Diagnostic } from "./marks";

const TARGET = "kernel-workbench.v1";
const MENTION = /\bworkbench\b|%cl(?:kernel|devices)\b/;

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
  private comm: Kernel.IComm | null = null;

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
      const idle = header.msg_type === "status" && (content as JSONObject).execution_state === "idle";
      if (idle && (parent as Partial<KernelMessage.IHeader>).msg_type === "execute_request") void this.find();
    });
    void context.ready.then(() => this.find());
  }

  get connected(): boolean {
    return this.comm !== null;
  }

  send(message: Outgoing): void {
    if (this.comm && !this.comm.isDisposed) this.comm.send(message as unknown as JSONObject);
  }

  /** What the compiler says of a cell's text, or null if the question is withdrawn or the link is down. */
  diagnose(cell: string, source: string, signal: AbortSignal): Promise<Diagnostic[] | null> {
    const session = this.context.sessionContext;
    const id = UUID.uuid4();
    return new Promise((resolve) => {
      if (!this.connected) return resolve(null);
      const finish = (diagnostics: Diagnostic[] | null) => {
        Signal.disconnectReceiver(signal);
        resolve(diagnostics);
      };
      // A build beside a running cell would slow it, and spoil its timings.
      const askIfIdle = () => {
        if (this.kernel?.status !== "idle") return;
        session.statusChanged.disconnect(askIfIdle, signal);
        this.send({ type: "diagnose", id, cell, source });
      };
      this.received.connect((_, message) => {
        if (message.type === "diagnostics" && message.id === id) finish(message.diagnostics);
      }, signal);
      this.changed.connect(() => finish(null), signal);
      signal.addEventListener("abort", () => finish(null));
      session.statusChanged.connect(askIfIdle, signal);
      askIfIdle();
    });
  }

  private get kernel(): Kernel.IKernelConnection | null | undefined {
    return this.context.sessionContext.session?.kernel;
  }

  /** Connects if the workbench is loaded. A notebook that never mentions it is never asked. */
  private async find(): Promise<void> {
    const { kernel } = this;
    if (this.comm || this.context.isDisposed || !kernel?.handleComms) return;
    if (![...this.context.model.cells].some((cell) => MENTION.test(cell.sharedModel.getSource()))) return;
    const id = await loadedComm(kernel);
    if (!id || this.comm || kernel !== this.kernel || kernel.hasComm(id)) return;
    const comm = kernel.createComm(TARGET, id);
    comm.onMsg = ({ content }) => this.received.emit(content.data as unknown as Incoming);
    comm.onClose = () => this.drop();
    this.comm = comm;
    this.changed.emit();
  }

  private drop(): void {
    const { comm } = this;
    if (!comm) return;
    this.comm = null;
    comm.dispose();
    this.changed.emit();
  }
}

/** The id of the comm that `%load_ext workbench` leaves waiting, if there is one. */
async function loadedComm(kernel: Kernel.IKernelConnection): Promise<string | undefined> {
  const request = KernelMessage.createMessage<KernelMessage.ICommInfoRequestMsg>({
    msgType: "comm_info_request",
    channel: "shell",
    session: kernel.clientId,
    content: { target_name: TARGET },
  });
  // ipykernel also answers on the control channel, where the question does not wait behind "Run All".
  const control = { ...request, channel: "control" } as unknown as KernelMessage.IControlMessage;
  try {
    const reply = await kernel.sendControlMessage(control, true).done;
    const { content } = reply as unknown as KernelMessage.ICommInfoReplyMsg;
    return content.status === "ok" ? Object.keys(content.comms)[0] : undefined;
  } catch {
    // The process ended first. Its successor is asked when it connects.
    return undefined;
  }
}
