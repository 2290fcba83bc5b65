/** Turns a code cell's editor into a kernel editor for as long as the cell starts with `%%clkernel`. */

import { Compartment, EditorState, type Extension, Prec, Text } from "@codemirror/state";
import { type EditorView, ViewPlugin, type ViewUpdate } from "@codemirror/view";
import type { ICellModel, ICodeCellModel } from "@jupyterlab/cells";
import { Signal } from "@lumino/signaling";

import { cellLanguage, type Lang, support } from "./languages";
import type { Link } from "./link";
import { markRun, marks, setMarks } from "./marks";
import { outputDiagnostics } from "./outputs";

// Longer than the gap between keys, and short enough to leave most of a second for the build.
const PAUSE_MS = 350;

const runs = new Signal<object, ICellModel>({});
const ranAs = new WeakMap<ICellModel, string>();

/** Call when a cell is sent to run. */
export function noteRun(model: ICellModel): void {
  ranAs.set(model, model.sharedModel.getSource());
  runs.emit(model);
}

/** Keeps one editor's marks in step with the cell's output and with builds of what is typed. */
class Watcher {
  private pause?: number;
  private build?: AbortController;
  private destroyed = false;

  constructor(
    private readonly view: EditorView,
    private readonly model: ICodeCellModel,
    private readonly findLink: (view: EditorView) => Link | undefined,
  ) {
    runs.connect(this.onRun, this);
    model.outputs.changed.connect(this.onOutput, this);
    // An editor cannot be changed while it is being set up.
    queueMicrotask(() => {
      if (this.destroyed) return;
      if (ranAs.get(model) === view.state.doc.toString()) {
        // The cell ran before it was first scrolled into view.
        this.onRun(runs, model);
        this.onOutput();
      } else if (view.hasFocus) {
        this.schedule(0);
      }
    });
  }

  update({ docChanged, focusChanged, view }: ViewUpdate): void {
    if (docChanged) this.schedule(PAUSE_MS);
    // This also has the compiler warm by the time of the first edit.
    else if (focusChanged && view.hasFocus) this.schedule(0);
  }

  destroy(): void {
    this.destroyed = true;
    this.cancel();
    Signal.clearData(this);
  }

  private cancel(): void {
    clearTimeout(this.pause);
    this.build?.abort();
  }

  private schedule(delay: number): void {
    this.cancel();
    this.pause = setTimeout(() => void this.check(), delay);
  }

  private async check(): Promise<void> {
    const { signal } = (this.build = new AbortController());
    const source = this.view.state.doc.toString();
    const diagnostics = await this.findLink(this.view)?.diagnose(this.model.id, source, signal);
    if (diagnostics && !signal.aborted) {
      this.view.dispatch({ effects: setMarks.of({ origin: "typing", diagnostics }) });
    }
  }

  private onRun(_sender: unknown, model: ICellModel): void {
    if (model !== this.model) return;
    this.cancel();
    this.view.dispatch({ effects: [markRun.of(null), setMarks.of({ origin: "typing", diagnostics: [] })] });
  }

  private onOutput(): void {
    const diagnostics = outputDiagnostics(this.model);
    this.view.dispatch({ effects: setMarks.of({ origin: "output", diagnostics }) });
  }
}

/** For other cells, this costs one look at the first line for each edit. */
export function kernelCell(
  model: ICodeCellModel,
  findLink: (view: EditorView) => Link | undefined,
): Extension {
  const slot = new Compartment();
  const watcher = ViewPlugin.define((view) => new Watcher(view, model, findLink));
  const made: Partial<Record<Lang, Extension>> = {};
  const plain: Extension = [];
  const extensionFor = (doc: Text): Extension => {
    const lang = cellLanguage(doc);
    // The first language in an editor wins, so the notebook's own can stay where it is.
    return lang ? (made[lang] ??= [Prec.highest(support(lang)), marks, watcher]) : plain;
  };
  return [
    slot.of(extensionFor(Text.of(model.sharedModel.getSource().split("\n")))),
    EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
      const wanted = docChanged && extensionFor(newDoc);
      return wanted && wanted !== slot.get(startState) ? { effects: slot.reconfigure(wanted) } : null;
    }),
  ];
}
