// The /hopline command, and what lasts from one conversation to the next.
//
// Hopline goes on or off only together with a change of conversation, so that no model takes one
// machine's results for another's.

import { existsSync } from "node:fs";
import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
  SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { Client } from "./client.ts";
import { handOver } from "./handover.ts";
import { launch, Session } from "./session.ts";
import { messageOf } from "./text.ts";

/** The entry that marks a conversation as having been held with Hopline on. */
const MARK = "hopline";
const VERBS = {
  attach: "Join a terminal that exists",
  reconnect: "Walk a lost route again",
  reset: "Replace the terminal with a fresh local one",
};
const OFF = "This conversation was held through Hopline, which is off. /hopline continues it.";

interface State {
  client?: Client;
  /** The session on the terminal that Pi started. It is kept while Hopline is off. */
  own?: Session;
  /** Hopline is on while there is one. */
  current?: Session | undefined;
  /** The conversation to return to. */
  origin?: { file: string | undefined; entries: SessionEntry[] } | undefined;
}

// /reload evaluates this module again.
const holder = globalThis as { [key: symbol]: State | undefined };
const KEY = Symbol.for("hopline.state");
const state: State = holder[KEY] ?? {};
holder[KEY] = state;

/** Registers the command. Returns the session if Hopline is on. */
export function mode(pi: ExtensionAPI): Session | undefined {
  const session = state.current;
  pi.registerCommand("hopline", {
    description: "Follow your terminal through ssh and sudo: on or off, attach, reconnect, reset",
    getArgumentCompletions: complete,
    handler: (words, ctx) =>
      obey(words, ctx).catch((error) => ctx.ui.notify(messageOf(error), "error")),
  });
  pi.on("session_start", (_, ctx) => {
    if (!session && isMarked(ctx)) ctx.ui.notify(OFF, "warning");
  });
  pi.on("before_agent_start", (_, ctx) => {
    if (session && !isMarked(ctx)) pi.appendEntry(MARK);
  });
  pi.on("session_shutdown", ({ reason }) => {
    if (reason === "quit") state.client?.close();
  });
  // The model of a resumed conversation would take the local machine for the remote one.
  if (!session) {
    pi.on("tool_call", (_, ctx) => (isMarked(ctx) ? { block: true, reason: OFF } : undefined));
  }
  return session;
}

async function obey(words: string, ctx: ExtensionCommandContext): Promise<void> {
  const [verb, name, extra] = words.split(/\s+/).filter(Boolean);
  if (!ctx.isIdle()) throw new Error("The agent is working. Wait for it, or press Esc.");
  if (!verb) return state.current ? turnOff(ctx) : turnOn(await ownSession(ctx), ctx);
  if (verb === "attach" && name && !extra) return turnOn(await join(name, ctx), ctx);
  if (name || (verb !== "reset" && verb !== "reconnect")) {
    throw new Error("Use /hopline, /hopline attach NAME, /hopline reconnect or /hopline reset.");
  }
  if (!state.current) throw new Error("Hopline is off. /hopline turns it on.");
  return verb === "reset" ? reset(state.current, ctx) : reconnect(state.current, ctx);
}

async function connect(): Promise<Client> {
  if (!state.client || state.client.closed) state.client = await Client.connect();
  return state.client;
}

async function ownSession(ctx: ExtensionContext): Promise<Session> {
  const terms = { terminal: `pi-${process.pid}`, owned: true, asks: ctx.hasUI };
  state.own ??= await Session.open(connect, terms);
  await state.own.revive();
  return state.own;
}

async function join(terminal: string, ctx: ExtensionContext): Promise<Session> {
  if (terminal === state.own?.terminal) return ownSession(ctx);
  await (await connect()).call("status", { terminal });
  return Session.open(connect, { terminal, owned: false, asks: ctx.hasUI });
}

async function turnOn(session: Session, ctx: ExtensionCommandContext): Promise<void> {
  if (!state.current && isMarked(ctx)) {
    state.origin = undefined;
    return become(session, () => ctx.reload().then(() => ({ cancelled: false })));
  }
  if (!state.current) {
    const file = ctx.sessionManager.getSessionFile();
    state.origin = { file, entries: ctx.sessionManager.getBranch() };
  }
  return become(session, () => ctx.newSession());
}

function turnOff(ctx: ExtensionCommandContext): Promise<void> {
  const { file, entries = [] } = state.origin ?? {};
  return become(undefined, () => {
    if (file && existsSync(file)) return ctx.switchSession(file);
    // Pi saves no conversation under --no-session, nor one in which no model has spoken.
    return ctx.newSession({
      async setup(conversation) {
        for (const entry of entries) {
          if (entry.type !== "message") continue;
          const { message } = entry;
          if (message.role === "branchSummary" || message.role === "compactionSummary") continue;
          conversation.appendMessage(message);
        }
      },
    });
  });
}

/** Pi loads this extension again during `change`, which another extension may cancel. */
async function become(next: Session | undefined, change: () => Promise<{ cancelled: boolean }>) {
  const previous = state.current;
  state.current = next;
  let changed = false;
  try {
    changed = !(await change()).cancelled;
  } finally {
    if (!changed) state.current = previous;
    const left = changed ? previous : next;
    if (left && !left.owned) left.close();
  }
}

async function reset(session: Session, ctx: ExtensionContext): Promise<void> {
  const question = `Close terminal ${session.terminal}, with its hops and whatever runs in it?`;
  if (!(await ctx.ui.confirm("Reset Hopline", question))) return;
  await session.revive();
  await session.call("reset", { launch: launch() });
}

async function reconnect(session: Session, ctx: ExtensionContext): Promise<void> {
  await session.revive();
  if (session.sight.status?.active.state === "ready") {
    return ctx.ui.notify("The workspace is ready: there is nothing to reconnect.");
  }
  // A password is typed at Hopline's own prompt, and never passes through Pi.
  if (ctx.mode === "tui") await handOver(ctx, session, session.terminal, "reconnect");
  else await session.call("reconnect", { launch: launch() });
}

function isMarked(ctx: ExtensionContext): boolean {
  const entries = ctx.sessionManager.getEntries();
  return entries.some((entry) => entry.type === "custom" && entry.customType === MARK);
}

async function complete(typed: string) {
  let items = Object.entries(VERBS).map(([value, description]) => ({ value, description }));
  if (typed.startsWith("attach ")) {
    const terminals = await connect()
      .then((client) => client.call<{ id: string }[]>("term.list", {}))
      .catch(() => []);
    items = terminals.map(({ id }) => ({ value: `attach ${id}`, description: "" }));
  }
  // With nothing left to complete, Enter should submit.
  const open = items.filter(({ value }) => value.startsWith(typed) && value !== typed);
  return open.map((item) => ({ ...item, label: item.value }));
}
