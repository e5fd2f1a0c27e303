// Tool calls as Pi draws them, with a line that says where each ran and who let it.

import type { ToolDefinition, ToolRenderers } from "@earendil-works/pi-coding-agent";
import { type Component, Text, truncateToWidth } from "@earendil-works/pi-tui";
import type { Reply } from "./protocol.ts";
import { plainLines, printable } from "./text.ts";

export type Details = Partial<Pick<Reply, "place" | "clearance">> & { diff?: string };

const CLEARANCES = { unasked: "ran unasked", approved: "approved", edited: "edited by you" };
const COLLAPSED_LINES = 8;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches an escape sequence.
const HYPERLINK = /\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)/g;

/** Pi links each path to the local file of that name, which is another file. */
class Unlinked implements Component {
  readonly inner: Component;
  readonly #below: string[];

  constructor(inner: Component, below: string[] = []) {
    this.inner = inner;
    this.#below = below;
  }

  render(width: number): string[] {
    const lines = this.inner.render(width).map((line) => line.replace(HYPERLINK, ""));
    return [...lines, ...this.#below.map((line) => truncateToWidth(line, width))];
  }

  invalidate(): void {
    this.inner.invalidate();
  }
}

function inner<Context extends { lastComponent: Component | undefined }>(context: Context) {
  const last = context.lastComponent;
  return { ...context, lastComponent: last instanceof Unlinked ? last.inner : undefined };
}

/** `base` is Pi's own tool of the same name, if it has one. */
export function renderers(base: ToolDefinition | undefined): ToolRenderers {
  const { renderShell, renderCall, renderResult = renderText } = base ?? {};
  // Once an edit's arguments are complete, Pi previews it against the local file.
  const held = base?.name === "edit" ? { argsComplete: false } : {};
  return {
    renderShell,
    renderCall:
      renderCall &&
      ((input, theme, context) =>
        new Unlinked(renderCall(input, theme, { ...inner(context), ...held }))),
    renderResult(result, options, theme, context) {
      const { place, clearance }: Details = result.details ?? {};
      const mark = [clearance && CLEARANCES[clearance], place].filter(Boolean).join(" · ");
      const indent = " ".repeat(renderShell === "self" ? context.outputPad : 0);
      const below = mark ? [indent + theme.fg("dim", mark)] : [];
      return new Unlinked(renderResult(result, options, theme, inner(context)), below);
    },
  };
}

const renderText: NonNullable<ToolRenderers["renderResult"]> = (
  result,
  options,
  theme,
  context,
) => {
  const lines = plainLines(result.content.map((it) => ("text" in it ? it.text : "")).join("\n"));
  const shown = options.expanded ? lines : lines.slice(0, COLLAPSED_LINES);
  const styled = shown.map((line) => theme.fg("toolOutput", line));
  if (shown.length < lines.length) {
    const more = theme.fg("muted", `... ${lines.length - shown.length} more lines, `);
    styled.push(more + context.keyHint("app.tools.expand", "to expand"));
  }
  return new Text(styled.join("\n"), 0, 0);
};

/** A unified diff in the form that Pi draws: a sign, a line number and the text. */
export function numberDiff(unified: string): string {
  const rows: [sign: string, number: string, text: string][] = [];
  let next: { old: number; new: number } | undefined;
  for (const line of unified.split(/\r?\n/)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    const sign = line.charAt(0);
    if (hunk) {
      if (next) rows.push([" ", "", "..."]);
      next = { old: Number(hunk[1]), new: Number(hunk[2]) };
    } else if (next && /[-+ ]/.test(sign)) {
      rows.push([sign, String(sign === "+" ? next.new : next.old), printable(line.slice(1))]);
      if (sign !== "+") next.old++;
      if (sign !== "-") next.new++;
    }
  }
  const width = Math.max(0, ...rows.map(([, number]) => number.length));
  return rows.map(([sign, number, text]) => `${sign}${number.padStart(width)} ${text}`).join("\n");
}
