// /note, and the notes that go with a message. The daemon keeps and chooses them.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { alongside } from "./attachments.ts";
import { firstWord, message, reporting, standing, textOf } from "./command.ts";
import type { Feature } from "./feature.ts";
import { messageOf, printable, printableLines } from "./text.ts";

const USAGE = "Use /note add [--all] TEXT, /note save [--all], /note list or /note delete NUMBER.";

interface Note {
  id: number;
  /** Null for every route. */
  route: string[] | null;
  text: string;
}

export const notes: Feature = (pi, session) => {
  const obey = async (words: string, ctx: ExtensionContext): Promise<string> => {
    const [verb, rest] = firstWord(words || "list");
    if (verb === "list" && !rest) {
      const all = await session.call<Note[]>("notes.list");
      return all.map(describe).join("\n") || "There are no notes.";
    }
    if (verb === "delete" && /^#?\d{1,15}$/.test(rest)) {
      const id = Number(rest.replace("#", ""));
      return `Deleted ${describe(await session.call<Note>("notes.delete", { id }))}`;
    }
    const [flag, after] = firstWord(rest);
    const [route, typed] = flag === "--all" ? [null, after] : [standing(session).route, rest];
    if (verb !== (typed ? "add" : "save")) throw new Error(USAGE);
    const text = typed || lastReply(ctx);
    try {
      return `Saved ${heading(await session.call<Note>("notes.add", { route, text }))}.`;
    } catch (error) {
      // So that it can be shortened, and is not lost.
      ctx.ui.setEditorText(`/note add ${route ? "" : "--all "}${printableLines(text)}`);
      throw error;
    }
  };

  pi.registerCommand("note", {
    description:
      "Notes for this route, or with --all for every one: add, save (the last reply), list, delete",
    handler: reporting(async (words, ctx) => ctx.ui.notify(await obey(words, ctx))),
  });

  alongside(pi, async (prompt, { ui }) => {
    const route = session.sight.status?.active.route;
    if (!route) return undefined;
    const best = await session
      .call<Note[]>("notes.recall", { route, message: prompt })
      .catch((error) => void ui.notify(`No notes were sent: ${messageOf(error)}`, "warning"));
    if (!best?.length) return undefined;
    const lines = ["[Saved notes that may bear on this message.]", ...best.map(describe)];
    return message(lines.join("\n"));
  });
};

function heading({ id, route }: Note): string {
  return `note ${id}, for ${route ? route.join(" > ") || "this machine" : "all hosts"}`;
}

function describe(note: Note): string {
  return `${heading(note)}: ${note.text.split(/\r?\n/).map(printable).join("\n  ")}`;
}

function lastReply({ sessionManager }: ExtensionContext): string {
  for (const entry of sessionManager.getBranch().toReversed()) {
    if (entry.type !== "message" || entry.message.role !== "assistant") continue;
    const text = textOf(entry.message.content);
    if (text.trim()) return text;
  }
  throw new Error("The model has not replied yet.");
}
