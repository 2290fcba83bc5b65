/** OpenCL C and SYCL C++ for CodeMirror, coloured from the tables that Python completes from. */

import { LanguageSupport, StreamLanguage, type StreamParser, type StringStream } from "@codemirror/language";
import { clike } from "@codemirror/legacy-modes/mode/clike";
import type { Text } from "@codemirror/state";

import cTable from "../../workbench/core/language/c.txt";
import cppTable from "../../workbench/core/language/cpp.txt";
import mathTable from "../../workbench/core/language/math.txt";
import openclTable from "../../workbench/core/language/opencl.txt";
import syclTable from "../../workbench/core/language/sycl.txt";

export type Lang = "opencl" | "sycl";

// A commented-out magic counts, so that commenting a whole cell and uncommenting it use the same marker.
const MAGIC = /^\s*(?:\/\/ ?)?%%clkernel(?=\s|$)/;
const LANG_FLAG = /\s--lang[\s=]+(opencl|sycl)\b/;
const COMMENT = /\/\/.*|\/\*[^]*?(?:\*\/|$)/g;
// The same signs as in language_of, in workbench/core/kernels/program.py.
const SIGN_OF_SYCL = /\bsycl\s*::|\bnamespace\s+(?:cl::)?sycl\b|<(?:CL\/|sycl\/)?sycl\.hpp>|\bnd_item\s*</;
const NUMBER = /^(?:0x[\da-f.]+(?:p[-+]?\d+)?|0b[01]+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)[fhlu]*/i;
const BLOCK_KEYWORDS = "case catch class do else for if struct switch try while".split(" ");

/** The language of a `%%clkernel` cell, or null for any other cell. */
export function cellLanguage(doc: Text): Lang | null {
  for (const line of doc.iterLines()) {
    if (!line.trim()) continue;
    if (!MAGIC.test(line)) return null;
    const named = LANG_FLAG.exec(line)?.[1] as Lang | undefined;
    if (named) return named;
    const source = doc.toString();
    return SIGN_OF_SYCL.test(source) && SIGN_OF_SYCL.test(source.replace(COMMENT, " ")) ? "sycl" : "opencl";
  }
  return null;
}

/** A test for the names that the tables list under the given headings, bare or qualified with `::`. */
function listed(tables: string[], ...headings: string[]): (word: string) => boolean {
  const patterns = tables
    .flatMap((table) => table.split(/^\[/m))
    .filter((section) => headings.some((heading) => section.startsWith(`${heading}]`)))
    .flatMap((section) => section.split("\n").slice(1))
    .flatMap((line) => line.split("|", 1)[0]?.match(/\S+/g) ?? []);
  const choices = patterns.join("|").replaceAll("{", "(?:").replaceAll("}", ")").replaceAll(",", "|");
  const names = new RegExp(`(?:^|::)(?:${choices})$`);
  return (word) => names.test(word);
}

function directive(stream: StringStream): string | false {
  if (stream.string.slice(0, stream.start).trim()) return false;
  // The body of a macro is code, but it ends with its line and must not open a statement.
  stream.match(/^(?:(?!\/[/*]).)*/);
  return "meta";
}

function magicToken(stream: StringStream): string | null {
  if (stream.eatSpace()) return null;
  if (stream.match("%%clkernel")) return "meta";
  if (stream.match(/^--[a-z][\w-]*|^-[DIo]/)) return "attributeName";
  if (stream.match(/^\d[\w.]*(?=[\s,)]|$)/)) return "number";
  if (!stream.match(/^[\w.-]+/)) stream.next();
  return null;
}

function define(name: Lang, tables: string[]): LanguageSupport {
  // The parser takes a function wherever it takes a set of words.
  const options = {
    name,
    keywords: listed(tables, "keyword"),
    builtin: listed(tables, "type", "function", "method", "namespace"),
    atoms: listed(tables, "constant"),
    blockKeywords: (word: string) => BLOCK_KEYWORDS.includes(word),
    dontIndentStatements: /^template$/,
    namespaceSeparator: "::",
    number: NUMBER,
    hooks: { "#": directive },
  };
  const c = clike(options);
  const isType = listed(tables, "type");
  const parser: StreamParser<unknown> = {
    ...c,
    token(stream, state) {
      if (/^\s*%%clkernel/.test(stream.string)) return magicToken(stream);
      const style = c.token(stream, state);
      if (style !== "builtin" && style !== "variable") return style;
      // JupyterLab's themes have no colour for types.
      if (style === "builtin" && isType(stream.current())) {
        // SYCL's types have the names that people give their variables.
        const isVariable = /^(?:item|id|group|range)$/.test(stream.current()) && !stream.match("<", false);
        return isVariable ? "variable" : "variableName.special";
      }
      if (stream.string.slice(0, stream.start).endsWith("void ")) return "def";
      // A variable may be called `length` or `step`.
      return stream.match(/^\s*[(<]/, false) ? style : "variable";
    },
  };
  return new LanguageSupport(StreamLanguage.define(parser));
}

const TABLES = { opencl: [cTable, mathTable, openclTable], sycl: [cTable, cppTable, mathTable, syclTable] };
const defined: Partial<Record<Lang, LanguageSupport>> = {};

export function support(lang: Lang): LanguageSupport {
  return (defined[lang] ??= define(lang, TABLES[lang]));
}
