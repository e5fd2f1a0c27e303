// /output: a terminal's recent output for the next message. The person sees the very text that is sent.

import { forNextMessage } from "./attachments.ts";
import { message, quoted, reporting } from "./command.ts";
import { choose } from "./dialog.ts";
import type { Feature } from "./feature.ts";

const DEFAULT_LINES = "50";
const WORDS = /^(?:([1-9]\d{0,2})(?:\s+|$))?(\S+)?$/;

export const output: Feature = (pi, session) => {
  const attach = forNextMessage(pi, message);
  pi.registerCommand("output", {
    description: "Attach recent terminal output to your next message: [LINES] [TERMINAL]",
    handler: reporting(async (words, ctx) => {
      const [whole, lines = DEFAULT_LINES, id = session.terminal] = WORDS.exec(words) ?? [];
      if (whole === undefined || /^\d{4,7}$|^0$/.test(id)) {
        throw new Error("Use /output [LINES] [TERMINAL], with 1 to 999 lines.");
      }
      const recent = await session.call<string>("term.recent", { id, lines: Number(lines) });
      const content = quoted(`The user attaches the recent output of terminal ${id}.`, recent);
      const title = "Send exactly this with your next message?";
      const question = { title, body: content.split("\n"), options: ["Attach", "Cancel"] };
      if ((await choose(ctx, question, new AbortController().signal)) !== "Attach") return;
      attach(content);
      ctx.ui.notify("It goes with your next message.");
    }),
  });
};
