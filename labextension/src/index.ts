import type { EditorView } from "@codemirror/view";
import { ILayoutRestorer, type JupyterFrontEndPlugin } from "@jupyterlab/application";
import { ICommandPalette } from "@jupyterlab/apputils";
import { CodeCellModel } from "@jupyterlab/cells";
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
  IEditorLanguageRegistry,
} from "@jupyterlab/codemirror";
import { IDefaultFileBrowser } from "@jupyterlab/filebrowser";
import { ILauncher } from "@jupyterlab/launcher";
import { INotebookTracker, NotebookActions } from "@jupyterlab/notebook";

import { kernelCell, noteRun } from "./cells";
import { chipIcon } from "./icon";
import { support } from "./languages";
import { Link } from "./link";
import { followDiagnostics } from "./outputs";
import { Sidebar } from "./sidebar";
import { insertStarter, openStarterNotebook } from "./starters";
import { addDevicePicker } from "./toolbar";

const CATEGORY = "Kernel Workbench";
const LANGUAGES = [
  { lang: "opencl", name: "OpenCL", extension: "cl" },
  { lang: "sycl", name: "SYCL", extension: "sycl" },
] as const;

const files: JupyterFrontEndPlugin<void> = {
  id: "kernel-workbench:files",
  description: "Highlights OpenCL C and SYCL in files and in Markdown.",
  autoStart: true,
  requires: [IEditorLanguageRegistry],
  activate(app, languages: IEditorLanguageRegistry) {
    for (const { lang, name, extension } of LANGUAGES) {
      const mime = `text/x-${lang}-src`;
      // A file name pattern outranks an extension, and Common Lisp has claimed the extension `cl`.
      const filename = new RegExp(`\\.${extension}$`, "i");
      languages.addLanguage({ name, mime, filename, load: () => Promise.resolve(support(lang)) });
      app.docRegistry.addFileType({
        name: lang,
        displayName: `${name} source`,
        extensions: [`.${extension}`],
        mimeTypes: [mime],
        icon: chipIcon,
      });
    }
  },
};

const cells: JupyterFrontEndPlugin<void> = {
  id: "kernel-workbench:cells",
  description: "Highlights %%clkernel cells and underlines their diagnostics.",
  autoStart: true,
  requires: [IEditorExtensionRegistry, INotebookTracker],
  activate(_app, extensions: IEditorExtensionRegistry, tracker: INotebookTracker) {
    const findLink = (view: EditorView) => {
      const panel = tracker.find(({ node }) => node.contains(view.dom));
      return panel && Link.of(panel);
    };
    extensions.addExtension({
      name: "kernel-workbench:cell",
      factory: ({ model }) =>
        model instanceof CodeCellModel
          ? EditorExtensionRegistry.createImmutableExtension(kernelCell(model, findLink))
          : null,
    });
    NotebookActions.executionScheduled.connect((_, { cell }) => noteRun(cell.model));
    tracker.widgetAdded.connect((_, panel) => followDiagnostics(panel));
  },
};

const devices: JupyterFrontEndPlugin<void> = {
  id: "kernel-workbench:devices",
  description: "Adds the device explorer as a sidebar, and the current device to the notebook's toolbar.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ILayoutRestorer, ICommandPalette],
  activate(
    app,
    tracker: INotebookTracker,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null,
  ) {
    tracker.widgetAdded.connect((_, panel) => addDevicePicker(panel));
    const sidebar = new Sidebar(tracker);
    app.shell.add(sidebar, "left", { rank: 250, type: "Devices" });
    restorer?.add(sidebar, sidebar.id);
    const command = "kernel-workbench:show-devices";
    app.commands.addCommand(command, {
      label: "Show Devices",
      execute: () => app.shell.activateById(sidebar.id),
    });
    palette?.addItem({ command, category: CATEGORY });
  },
};

const starters: JupyterFrontEndPlugin<void> = {
  id: "kernel-workbench:starters",
  description: "Adds commands that insert a starter kernel or open a starter notebook.",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, ILauncher, IDefaultFileBrowser],
  activate(
    app,
    tracker: INotebookTracker,
    palette: ICommandPalette | null,
    launcher: ILauncher | null,
    browser: IDefaultFileBrowser | null,
  ) {
    for (const { lang, name } of LANGUAGES) {
      const command = `kernel-workbench:insert-${lang}`;
      app.commands.addCommand(command, {
        label: `Insert ${name} Kernel Cell`,
        isEnabled: () => tracker.currentWidget !== null && tracker.currentWidget === app.shell.currentWidget,
        execute: () => tracker.currentWidget && insertStarter(tracker.currentWidget, lang),
      });
      palette?.addItem({ command, category: CATEGORY });
    }
    const command = "kernel-workbench:new-notebook";
    app.commands.addCommand(command, {
      label: ({ isPalette }) => (isPalette ? "New Kernel Workbench Notebook" : "Kernel Workbench"),
      caption: "Create a notebook with an OpenCL kernel that is ready to run",
      icon: ({ isPalette }) => (isPalette ? undefined : chipIcon),
      execute: ({ cwd }) =>
        openStarterNotebook(app, typeof cwd === "string" ? cwd : (browser?.model.path ?? "")),
    });
    palette?.addItem({ command, category: CATEGORY, args: { isPalette: true } });
    launcher?.add({ command, category: "Other", rank: 0 });
  },
};

export default [files, cells, devices, starters];
