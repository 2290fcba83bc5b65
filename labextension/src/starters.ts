/** Cells and a notebook to start from. */

import type { JupyterFrontEnd } from "@jupyterlab/application";
import { CodeCell } from "@jupyterlab/cells";
import type { NotebookPanel } from "@jupyterlab/notebook";

import notebookText from "../starters/notebook.txt";
import openclCell from "../starters/opencl.txt";
import syclCell from "../starters/sycl.txt";
import type { Lang } from "./languages";
import { Link } from "./link";

const LOAD = "%load_ext workbench";
const LOADS = /^%(?:re)?load_ext +workbench\b/m;

/** Loads the workbench, and gives the notebook a first cell that will do so the next time. */
export async function loadWorkbench(panel: NotebookPanel): Promise<void> {
  const { content: notebook, context, sessionContext } = panel;
  if (Link.of(panel).connected) return;
  if (![...context.model.cells].some((cell) => LOADS.test(cell.sharedModel.getSource()))) {
    context.model.sharedModel.insertCell(0, { cell_type: "code", source: LOAD, metadata: { trusted: true } });
  }
  await sessionContext.ready;
  const cell = notebook.widgets.find(({ model }) => model.sharedModel.getSource().trim() === LOAD);
  // Run as a cell where possible, so that a failure shows. A cell that holds more is the user's to run.
  if (cell instanceof CodeCell) await CodeCell.execute(cell, sessionContext);
  else await sessionContext.session?.kernel?.requestExecute({ code: LOAD, silent: true }).done;
}

/** Puts a kernel that runs as it stands below the active cell, or into it if it is empty. */
export async function insertStarter(panel: NotebookPanel, lang: Lang): Promise<void> {
  const notebook = panel.content;
  const active = notebook.activeCell?.model;
  if (active?.type !== "code" || active.sharedModel.getSource().trim()) {
    panel.context.model.sharedModel.insertCell(notebook.activeCellIndex + 1, {
      cell_type: "code",
      metadata: { trusted: true },
    });
    notebook.activeCellIndex++;
  }
  const cell = notebook.activeCell;
  if (!cell) return;
  cell.model.sharedModel.setSource((lang === "sycl" ? syclCell : openclCell).trimEnd());
  const loading = loadWorkbench(panel);
  notebook.deselectAll();
  notebook.activeCellIndex = notebook.widgets.indexOf(cell);
  await notebook.scrollToCell(cell);
  await cell.ready;
  notebook.mode = "edit";
  cell.editor?.focus();
  await loading;
}

/** Saves the starter notebook under a new name in `folder`, and opens it. */
export async function openStarterNotebook(app: JupyterFrontEnd, folder: string): Promise<void> {
  const cells = [...notebookText.matchAll(/^--- (\w+)\n([^]*?)\n(?=--- |(?![^]))/gm)].map(
    ([, type, source], index) => ({
      id: `starter-${index}`,
      cell_type: type,
      source,
      metadata: {},
      ...(type === "code" ? { outputs: [], execution_count: null } : {}),
    }),
  );
  const metadata = { kernelspec: { name: "python3", display_name: "Python 3", language: "python" } };
  const { contents } = app.serviceManager;
  const { path } = await contents.newUntitled({ path: folder, type: "notebook" });
  const content = { cells, metadata, nbformat: 4, nbformat_minor: 5 };
  await contents.save(path, { type: "notebook", format: "json", content });
  await app.commands.execute("docmanager:open", { path });
}
