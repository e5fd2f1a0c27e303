// A question that comes unannounced, with a body of any length.
//
// It takes no key until the keyboard has been still for a moment, so that an Enter which was meant
// for the editor answers nothing.

import { stripVTControlCharacters } from "node:util";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { matchesKey, type TUI, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";

const STILL_MS = 400;
/** Rows left for the dialog's frame and Pi's footer. */
const MARGIN = 12;

/** How many rows the body of the open question takes, at a width. */
let openBody: ((width: number) => number) | undefined;

/** The rows that a widget may take. Pi would cut the end off a question that does not fit. */
export function spareRows({ terminal }: TUI, width: number): number {
  return openBody ? terminal.rows - MARGIN - openBody(width) : terminal.rows;
}

export interface Question {
  title: string;
  /** Lines that are safe to print. */
  body: string[];
  options: string[];
}

/** The option chosen, or nothing after Esc or once `signal` has withdrawn the question. */
export async function choose(
  { ui, mode }: ExtensionContext,
  { title, body, options }: Question,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (signal.aborted) return undefined;
  if (mode !== "tui") {
    return ui.select(stripVTControlCharacters([title, ...body].join("\n")), options, { signal });
  }
  return ui.custom<string | undefined>(
    (tui, theme, keys, done) => {
      let [ready, selected, top] = [false, 0, 0];
      // It runs from the first render: while a terminal has the screen, nobody sees the question.
      let stillness: NodeJS.Timeout | undefined;
      signal.addEventListener("abort", () => done(undefined));
      const height = () => Math.max(4, tui.terminal.rows - MARGIN);
      const wrap = (width: number) =>
        body.flatMap((line) => wrapTextWithAnsi(line, Math.max(1, width - 2)));
      const measure = (width: number) => wrap(width).length;
      openBody = measure;
      const option = (label: string, index: number) => {
        if (!ready) return theme.fg("dim", `  ${label} `);
        return index === selected ? theme.bold(theme.fg("accent", `→ ${label} `)) : `  ${label} `;
      };
      return {
        render(width) {
          stillness ??= setTimeout(() => {
            ready = true;
            tui.requestRender();
          }, STILL_MS);
          const lines = wrap(width);
          top = Math.max(0, Math.min(top, lines.length - height()));
          const shown = lines.slice(top, top + height());
          const range = `Lines ${top + 1}-${top + shown.length} of ${lines.length}: ↑↓ to scroll`;
          const inside = [
            theme.bold(title),
            ...shown,
            shown.length < lines.length ? theme.fg("warning", range) : "",
            `${options.map(option).join(" ")}  ${theme.fg("dim", "←→ Enter · Esc rejects")}`,
          ];
          const rule = theme.fg("warning", "─".repeat(width));
          return [rule, ...inside.map((line) => truncateToWidth(` ${line}`, width)), rule];
        },
        handleInput(key) {
          if (keys.matches(key, "tui.select.cancel")) return done(undefined);
          if (!ready) return void stillness?.refresh();
          if (keys.matches(key, "tui.select.confirm")) return done(options[selected]);
          if (matchesKey(key, "left")) selected = Math.max(0, selected - 1);
          if (matchesKey(key, "right")) selected = Math.min(options.length - 1, selected + 1);
          if (keys.matches(key, "tui.select.up")) top -= height() - 1;
          if (keys.matches(key, "tui.select.down")) top += height() - 1;
          tui.requestRender();
        },
        invalidate() {},
        dispose() {
          clearTimeout(stillness);
          if (openBody === measure) openBody = undefined;
        },
      };
    },
    { blocked: { kind: "permission", message: title } },
  );
}
