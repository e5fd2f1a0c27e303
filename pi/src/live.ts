// /live, /spawn and their shortcuts: the person's side of the terminals that they share with the agent.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { forNextMessage } from "./attachments.ts";
import { Board, type View } from "./board.ts";
import { firstWord, message, reporting, standing } from "./command.ts";
import type { Feature } from "./feature.ts";
import { handOver } from "./handover.ts";
import type { Reply } from "./protocol.ts";
import { pinnedTo } from "./session.ts";

const VERBS = {
  run: ["alt+r", "Run a command in a live terminal"],
  attach: ["alt+a", "Show a live terminal, or share one of yours with the agent"],
  tmux: [undefined, "Attach to a tmux session in the workspace"],
  focus: ["alt+o", "Go into the live terminal; typing takes it over"],
  back: ["alt+h", "Hand the live terminal back to the agent"],
  detach: ["alt+x", "Hide the live terminal, and leave it running"],
  kill: ["alt+k", "End the live terminal"],
} as const;

type Verb = keyof typeof VERBS;

export const live: Feature = (pi, session) => {
  const board = new Board(pi, session);
  const mention = forNextMessage(pi, (text) => ({ ...message(text), display: false }));

  const order = async (tool: string, input: object, where = standing(session)) => {
    const params = { ...pinnedTo(where), tool, arguments: input };
    const { failure, text, details } = await session.call<Reply>("agent.order", params);
    if (failure) throw new Error(text);
    return details as { terminal: string };
  };

  const start = async (ctx: ExtensionContext, input: object, where = standing(session)) => {
    const { terminal } = await order("terminal_start", { ...input, mode: "dispatch" }, where);
    board.show(ctx, terminal);
    mention(`[Hopline] The user shares terminal ${terminal} with you. terminal_read shows it.`);
  };

  const find = (id: string): View => {
    const view = id ? board.running.find((it) => it.id === id) : board.front;
    if (view) return view;
    throw new Error(id ? `No live terminal ${id} is running.` : "No live terminal is showing.");
  };

  const pick = async ({ ui }: ExtensionContext) => {
    const all = await session.call<{ id: string; uri: string; exited: boolean }[]>("term.list");
    const label = (id: string) => board.running.find((it) => it.id === id)?.label ?? "not shared";
    const options = all
      .filter((it) => !it.exited)
      .map((it) => `${it.id} ${it.uri} (${label(it.id)})`);
    return firstWord((await ui.select("Attach to", options)) ?? "")[0];
  };

  const verbs: Record<Verb, (words: string, ctx: ExtensionContext) => Promise<unknown>> = {
    async run(words, ctx) {
      const where = standing(session);
      const command = words || (await ctx.ui.input(`Run in ${where.uri}`));
      if (command) await start(ctx, { command }, where);
    },
    async attach(words, ctx) {
      const id = words || (await pick(ctx));
      if (board.running.some((it) => it.id === id)) board.show(ctx, id);
      else if (id) await start(ctx, { attach: id });
    },
    async tmux(name, ctx) {
      if (!name) throw new Error("Use /live tmux SESSION.");
      await start(ctx, { tmux: name });
    },
    focus: (id, ctx) => handOver(ctx, session, find(id).id),
    async back(words) {
      const { id, taken_over } = find(words);
      if (!taken_over) throw new Error(`You have not taken over ${id}.`);
      await session.call("agent.hand_back", { id });
      await session.call("agent.spoke");
      const news = `[Hopline] The user has handed terminal ${id} back. Read it before you type.`;
      pi.sendMessage(message(news), { triggerTurn: true, deliverAs: "steer" });
    },
    async detach(words, ctx) {
      const { id, owned } = find(words);
      if (owned) board.hide(ctx, id);
      else await order("terminal_close", { id });
    },
    async kill(words, { ui }) {
      const { id, label, uri, owned } = find(words);
      if (!owned) throw new Error(`${id} is your own terminal. /live detach stops sharing it.`);
      if (await ui.confirm(`Kill ${id}?`, `${label}\nin ${uri}`)) {
        await session.call("term.stop", { id });
      }
    },
  };

  pi.registerCommand("live", {
    description: `Terminals that you share with the agent: ${Object.keys(VERBS).join(", ")}`,
    getArgumentCompletions: (typed) =>
      Object.entries(VERBS)
        .filter(([verb]) => verb.startsWith(typed) && verb !== typed)
        .map(([verb, [, description]]) => ({ value: verb, label: verb, description })),
    handler: reporting((words, ctx) => {
      const [verb, rest] = firstWord(words || "attach");
      if (Object.hasOwn(verbs, verb)) return verbs[verb as Verb](rest, ctx);
      throw new Error(`/live takes one of: ${Object.keys(VERBS).join(", ")}.`);
    }),
  });

  for (const [verb, [key, description]] of Object.entries(VERBS)) {
    const act = reporting(verbs[verb as Verb]);
    if (key) pi.registerShortcut(key, { description, handler: (ctx) => act("", ctx) });
  }

  pi.registerCommand("spawn", {
    description: "Hand a task to another coding agent: [--worktree] AGENT TASK",
    handler: reporting((words, ctx) => {
      const [flag, rest] = firstWord(words);
      const worktree = flag === "--worktree";
      const [agent, task] = firstWord(worktree ? rest : words);
      if (!task) throw new Error("Use /spawn [--worktree] AGENT TASK.");
      return start(ctx, { agent, task, worktree });
    }),
  });
};
