/** Diagnostics in an editor: an underline that follows edits, with the message on hover. */

import { type ChangeDesc, type EditorState, StateEffect, StateField, type Text } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, hoverTooltip } from "@codemirror/view";

/** Lines and columns count from 1. Only the findings of `--check` have a `kind`. */
export interface Diagnostic {
  severity: string;
  message: string;
  line: number;
  column?: number | null;
  kind?: string;
}

/** A mark's source: a build while typing, or the cell's output. */
type Origin = "typing" | "output";

interface Spec {
  diagnostic: Diagnostic;
  origin: Origin;
}

/** The cell was sent to run, so the lines in its output will be those of the text as it is now. */
export const markRun = StateEffect.define<null>();

/** Replaces the marks of one origin. */
export const setMarks = StateEffect.define<{ origin: Origin; diagnostics: Diagnostic[] }>();

const lastRun = StateField.define<{ doc: Text; edits: ChangeDesc } | null>({
  create: () => null,
  update(run, { effects, docChanged, changes, state }) {
    if (effects.some((effect) => effect.is(markRun))) return { doc: state.doc, edits: state.changes().desc };
    return run && docChanged ? { doc: run.doc, edits: run.edits.composeDesc(changes.desc) } : run;
  },
});

/** The token that a diagnostic points at; without a column, its whole line. */
function extent(doc: Text, { line: number, column }: Diagnostic): { from: number; to: number } {
  let line = doc.line(Math.max(1, Math.min(number, doc.lines)));
  // "Expected '}'" points at the end of the source, which may be some empty lines down.
  while (line.number > 1 && !line.text.trim()) line = doc.line(line.number - 1);
  const end = line.from + line.text.trimEnd().length;
  if (!column || line.number !== number)
    return { from: line.from + Math.max(0, line.text.search(/\S/)), to: end };
  const from = line.from + [...line.text].slice(0, column - 1).join("").length;
  // "Expected ';'" points just past the end of the line, where there is nothing to underline.
  if (from >= end) return { from: Math.max(line.from, end - 1), to: end };
  return {
    from,
    to: from + (/^\w+|^[-+*/%=<>!&|^]+|^./u.exec(line.text.slice(from - line.from))?.[0].length ?? 0),
  };
}

/** Where a diagnostic in the cell's output is now, after the edits made since the cell ran. */
export function locate(state: EditorState, diagnostic: Diagnostic): { from: number; to: number } {
  const run = state.field(lastRun, false);
  if (!run) return extent(state.doc, diagnostic);
  const { from, to } = extent(run.doc, diagnostic);
  return { from: run.edits.mapPos(from, 1), to: run.edits.mapPos(to, -1) };
}

function replace(marks: DecorationSet, state: EditorState, origin: Origin, diagnostics: Diagnostic[]) {
  const add = diagnostics.flatMap((diagnostic) => {
    const { from, to } = origin === "output" ? locate(state, diagnostic) : extent(state.doc, diagnostic);
    const severity = diagnostic.severity === "warning" ? "warning" : "error";
    const mark = Decoration.mark({ class: `wb-mark wb-mark-${severity}`, diagnostic, origin });
    return from < to ? [mark.range(from, to)] : [];
  });
  // The compiler's latest word replaces its earlier ones. A finding stays until the next run.
  const stays = (spec: Spec) =>
    origin === "typing" ? spec.diagnostic.kind !== undefined : spec.origin === "typing" && !add.length;
  return marks.update({ add, sort: true, filter: (_from, _to, mark) => stays(mark.spec as Spec) });
}

const underlines = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marks, { changes, docChanged, effects, state }) {
    if (docChanged && marks.size) {
      // What was said of a piece of text no longer holds once that text is edited.
      marks = marks.update({ filter: (from, to) => !changes.touchesRange(from, to) }).map(changes);
    }
    for (const effect of effects) {
      if (effect.is(setMarks)) marks = replace(marks, state, effect.value.origin, effect.value.diagnostics);
    }
    return marks;
  },
  provide: (field) => EditorView.decorations.from(field),
});

const messages = hoverTooltip(
  ({ state }, position) => {
    const dom = document.createElement("div");
    dom.className = "wb-mark-messages";
    const range = { pos: position, end: position };
    state.field(underlines).between(position, position, (from, to, mark) => {
      const { severity, message } = (mark.spec as Spec).diagnostic;
      const row = dom.appendChild(document.createElement("div"));
      row.dataset.severity = severity;
      row.textContent = message;
      range.pos = Math.min(range.pos, from);
      range.end = Math.max(range.end, to);
    });
    return dom.childElementCount ? { ...range, above: true, create: () => ({ dom }) } : null;
  },
  { hideOnChange: true, hoverTime: 150 },
);

export const marks = [lastRun, underlines, messages];
