// Hopline's messages in the conversation. Pi would draw them as Markdown, and they quote hosts.

import { Text } from "@earendil-works/pi-tui";
import { MESSAGE } from "./command.ts";
import type { Feature } from "./feature.ts";
import { printableLines } from "./text.ts";

const COLLAPSED_LINES = 8;

export const messages: Feature = (pi) => {
  // The details, if there are any, are the content without what is said only for the model.
  pi.registerMessageRenderer<string>(MESSAGE, ({ content, details }, options, theme) => {
    const text = options.expanded ? String(content) : (details ?? String(content));
    const [title = "", ...rest] = printableLines(text).split("\n");
    const shown = options.expanded ? rest : rest.slice(-COLLAPSED_LINES);
    const lines = shown.map((line) => theme.fg("toolOutput", line));
    if (shown.length < rest.length) {
      const more = theme.fg("muted", `... ${rest.length - shown.length} earlier lines, `);
      lines.unshift(more + options.keyHint("app.tools.expand", "to expand"));
    }
    return new Text(
      [theme.fg("customMessageLabel", title), ...lines].join("\n"),
      options.outputPad,
      0,
    );
  });
};
