// /history, and the references with which a person shares a command's output.

import type { Feature } from "./feature.ts";
import { outcome, Picker } from "./picker.ts";
import type { HistoryEntry } from "./protocol.ts";
import type { Session } from "./session.ts";
import { decode, messageOf, printable } from "./text.ts";

const REFERENCE = /\[history #(\d{1,15})\b/g;
const MAX_COMMAND = 120;

export const history: Feature = (pi, session) => {
  pi.registerCommand("history", {
    description: "Pick commands from Hopline's history to show to the model",
    async handler(filter, { ui }) {
      try {
        const picked = await ui.custom<HistoryEntry[] | undefined>(
          (tui, theme, keys, done) => new Picker({ session, tui, theme, keys, done }, filter),
        );
        if (!picked?.length) return;
        const references = await Promise.all(picked.map((entry) => reference(session, entry)));
        ui.setEditorText([ui.getEditorText(), ...references, ""].join("\n").trimStart());
        // This also has Pi draw the editor again.
        ui.notify("The model may read the output of the commands that your message refers to.");
      } catch (error) {
        ui.notify(messageOf(error), "error");
      }
    },
  });

  pi.on("input", async ({ text, source }) => {
    if (source === "extension" || session.client.closed) return;
    const shared = [...text.matchAll(REFERENCE)].map(([, index]) => Number(index));
    await session.call("agent.spoke", { shared });
  });
};

async function reference(session: Session, entry: HistoryEntry): Promise<string> {
  const scrubbed = await session.call<string>("scrub", { text: decode(entry.command) });
  const line = printable(scrubbed);
  const command = line.length > MAX_COMMAND ? `${line.slice(0, MAX_COMMAND)}…` : line;
  const { status, duration } = outcome(entry);
  const time = entry.started_at.replace(/\.\d+/, "");
  const facts = [entry.uri, status, time, duration].filter(Boolean).join(", ");
  // A host's text must not pass for a second reference.
  const body = `\`${command}\` in ${facts}`.replaceAll("[history #", "[history ");
  return `[history #${entry.index} ${body}]`;
}
