// What each part of the package is given while Hopline is on.
//
// Pi makes its extensions anew for every conversation, and what it gave the old ones then throws.
// A session lives on, so a part listens to it only through `watch`.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Events, Session } from "./session.ts";

export type Feature = (pi: ExtensionAPI, session: Session) => void;

/** Calls `listener` when the conversation starts, and at each event until it ends. */
export function watch(
  pi: ExtensionAPI,
  session: Session,
  event: keyof Events,
  listener: (ctx: ExtensionContext) => void,
): void {
  let stop = () => {};
  pi.on("session_start", (_, ctx) => {
    const notify = () => listener(ctx);
    stop();
    stop = () => session.off(event, notify);
    session.on(event, notify);
    notify();
  });
  pi.on("session_shutdown", () => void stop());
}
