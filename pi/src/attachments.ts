// What goes along with a person's message: notes, shared output, news of what they have started.
//
// Pi lets an extension add to the message that starts a run, but not to one that was queued during it.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Message, textOf } from "./command.ts";

type Source = (prompt: string, ctx: ExtensionContext) => Promise<Message | undefined>;

/** Sends what `source` gives for each of the person's messages, in the same request. */
export function alongside(pi: ExtensionAPI, source: Source): void {
  const queued: string[] = [];
  let opening = false;

  pi.on("before_agent_start", async (event, ctx) => {
    opening = event.messageType === "user";
    return event.messageType === "user" ? { message: await source(event.prompt, ctx) } : undefined;
  });
  pi.on("message_start", ({ message }) => {
    if (message.role !== "user") return;
    const { content } = message;
    if (!opening) queued.push(typeof content === "string" ? content : textOf(content));
    opening = false;
  });
  pi.on("context", async ({ messages }, ctx) => {
    const message = queued.length > 0 && (await source(queued.splice(0).join("\n"), ctx));
    if (!message) return undefined;
    // Pi keeps a message only once the turn has ended, which is too late for this request.
    pi.sendMessage(message, { triggerTurn: false });
    return { messages: [...messages, { role: "custom", ...message, timestamp: Date.now() }] };
  });
}

/** Gives a function that holds text for the person's next message. */
export function forNextMessage(pi: ExtensionAPI, asMessage: (text: string) => Message) {
  const held: string[] = [];
  alongside(pi, async () => (held.length ? asMessage(held.splice(0).join("\n")) : undefined));
  return (text: string) => void held.push(text);
}
