// /cmd: a command from a description, shown with the daemon's verdict, and run in the terminal.

import { BorderedLoader, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { COLOURS } from "./approval.ts";
import { typeLine } from "./bang.ts";
import { message, quoted, reporting, standing, textOf } from "./command.ts";
import { choose } from "./dialog.ts";
import { editScript } from "./edit.ts";
import type { Feature } from "./feature.ts";
import type { Step, Workspace } from "./protocol.ts";
import { pinnedTo, type Session } from "./session.ts";
import { printable } from "./text.ts";

const BRIEF =
  "Write one shell command line that does what the user describes. Answer with the command alone.";
const FENCED = /```[^\n`]*\n(.*?)```|^\s*`([^`]+)`\s*$/s;

export const suggest: Feature = (pi, session) => {
  pi.registerCommand("cmd", {
    description: "Describe a command in words, see it with its risk, and run it in the terminal",
    handler: reporting(async (wish, ctx) => {
      if (!wish) throw new Error("Use /cmd WHAT IT SHOULD DO.");
      if (!ctx.isIdle()) throw new Error("The agent is working. Wait for it, or press Esc.");
      const where = standing(session);
      const draft = await busy(ctx, "Writing it", (signal) => write(ctx, wish, where, signal));
      const line = await review(ctx, session, draft, where);
      if (!line) return;
      const params = { ...pinnedTo(where), line, share: true };
      const ran = await busy(ctx, "Running it", (signal) =>
        typeLine(session, ctx.ui, params, signal),
      );
      const shown = await session.call<string>("scrub", { text: line });
      const title = `The user ran \`${shown}\` in ${where.uri}: ${ran.error ?? `exit ${ran.exit_code}`}.`;
      pi.sendMessage(message(quoted(`${title} Its output follows.`, ran.text)));
    }),
  });
};

/** The model is given the description and the place, and nothing of the conversation. */
async function write(ctx: ExtensionContext, wish: string, where: Workspace, signal?: AbortSignal) {
  if (!ctx.model) throw new Error("No model is selected.");
  const systemPrompt = `${BRIEF} It will run as ${where.user} in ${where.uri}.`;
  const messages = [{ role: "user" as const, content: wish, timestamp: Date.now() }];
  const answer = await ctx.modelRegistry.complete(
    ctx.model,
    { systemPrompt, messages },
    { signal },
  );
  if (answer.stopReason === "aborted") return undefined;
  if (answer.stopReason === "error") throw new Error(answer.errorMessage);
  const text = textOf(answer.content);
  const [, block, span] = FENCED.exec(text) ?? [];
  const line = (block ?? span ?? text).trim();
  if (!line || answer.stopReason === "length") throw new Error("The model gave no whole command.");
  return line;
}

/** The line that the person agrees to run, if any. An edited one is judged again. */
async function review(
  ctx: ExtensionContext,
  session: Session,
  line: string | undefined,
  where: Workspace,
): Promise<string | undefined> {
  if (!line?.trim()) return undefined;
  const { theme } = ctx.ui;
  const { risk, reason } = await session.call<Pick<Step, "risk" | "reason">>("risk", {
    script: line,
  });
  const body = [
    ...line.split("\n").map((it) => theme.bold(printable(it))),
    `${theme.fg(COLOURS[risk], risk)}: ${reason}`,
  ];
  const ask = (title: string, ...options: string[]) =>
    choose(ctx, { title, body, options }, new AbortController().signal);
  const place = `as ${where.user} on ${where.host}`;
  const choice = await ask(`Run this ${place}, in ${where.uri}?`, "Run", "Edit", "Reject");
  if (choice === "Edit")
    return review(ctx, session, await editScript(ctx.ui, `Run ${place}`, line), where);
  if (choice !== "Run") return undefined;
  if (risk !== "destructive") return line;
  const second = await ask(`This is destructive. Really run it ${place}?`, "Reject", "Yes, run it");
  return second === "Yes, run it" ? line : undefined;
}

/** Shows a spinner until `work` has ended. Esc aborts its signal. */
async function busy<T>(
  { ui, mode }: ExtensionContext,
  label: string,
  work: (signal?: AbortSignal) => Promise<T>,
): Promise<T> {
  if (mode !== "tui") return work();
  const outcome = Promise.withResolvers<T>();
  const showing = ui.custom<void>((tui, theme, _keys, done) => {
    const loader = new BorderedLoader(tui, theme, label);
    const close = () => done();
    work(loader.signal).finally(close).then(outcome.resolve, outcome.reject);
    return loader;
  });
  return (await Promise.all([outcome.promise, showing]))[0];
}
