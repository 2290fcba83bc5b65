/** The diagnostics in a cell's output, which are elements of class `wb-diagnostic`. */

import type { ICodeCellModel } from "@jupyterlab/cells";
import type { CodeMirrorEditor } from "@jupyterlab/codemirror";
import type { NotebookPanel } from "@jupyterlab/notebook";

import { type Diagnostic, locate } from "./marks";

// One with `data-file` points into a header, not into this cell.
const IN_THIS_CELL = ".wb-diagnostic[data-line]:not([data-file])";

function read({ dataset, textContent }: HTMLElement): Diagnostic {
  return {
    severity: dataset.severity ?? "error",
    message: dataset.message ?? textContent ?? "",
    line: parseInt(dataset.line ?? "") || 1,
    column: parseInt(dataset.column ?? ""),
    kind: dataset.kind,
  };
}

/** Read from the model, since the output of a cell that is scrolled away or collapsed is not drawn. */
export function outputDiagnostics({ outputs }: ICodeCellModel): Diagnostic[] {
  return Array.from({ length: outputs.length }, (_, index) => outputs.get(index).data["text/html"])
    .filter((html): html is string => typeof html === "string" && html.includes("wb-diagnostic"))
    .map((html) => new DOMParser().parseFromString(html, "text/html"))
    .flatMap((page) => [...page.querySelectorAll<HTMLElement>(IN_THIS_CELL)].map(read))
    .filter(({ severity }) => severity !== "note");
}

/** Makes a click or Enter on a diagnostic move the cursor to its place. */
export function followDiagnostics({ content: notebook }: NotebookPanel): void {
  const follow = async (event: Event) => {
    const element = (event.target as Element).closest<HTMLElement>(IN_THIS_CELL);
    const cell = element && notebook.widgets.find(({ node }) => node.contains(element));
    if (!cell) return;
    // The user is selecting the message, to copy it.
    const selection = getSelection();
    if (event.type === "click" && selection?.type === "Range" && element.contains(selection.anchorNode))
      return;
    event.preventDefault();
    event.stopPropagation();
    cell.inputHidden = false;
    await cell.ready;
    notebook.activeCellIndex = notebook.widgets.indexOf(cell);
    notebook.mode = "edit";
    const view = (cell.editor as CodeMirrorEditor).editor;
    const diagnostic = read(element);
    const { from, to } = locate(view.state, diagnostic);
    // A missing `;` belongs after the last character, which is the one underlined.
    const line = view.state.doc.lineAt(from);
    const pastEnd = to === line.to && (diagnostic.column ?? 0) > line.length;
    view.dispatch({ selection: { anchor: pastEnd ? to : from }, scrollIntoView: true });
    view.focus();
  };
  notebook.node.addEventListener("click", (event) => void follow(event));
  notebook.node.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !(event.shiftKey || event.ctrlKey || event.altKey)) void follow(event);
  });
}
