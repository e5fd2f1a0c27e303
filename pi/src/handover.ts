// Ctrl+]: Pi steps aside, and the hopline program has the screen and the keyboard.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Container, isKeyRelease, isKeyRepeat, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { BINARY } from "./client.ts";
import type { Feature } from "./feature.ts";
import { messageOf } from "./text.ts";

/** The status of Hopline's own failures. */
const FAILED = 125;
const CLEAR = "\x1b[H\x1b[2J";

export const handover: Feature = (pi, session) => {
  pi.on("session_start", (_, ctx) => {
    let away = false;
    const visit = async () => {
      away = true;
      try {
        await session.revive();
        await handOver(ctx, session.terminal);
      } catch (error) {
        ctx.ui.notify(messageOf(error), "error");
      } finally {
        away = false;
      }
    };
    // A shortcut would clash with the editor's own use of the key.
    ctx.ui.onTerminalInput((keys) => {
      if (!matchesKey(keys, "ctrl+]")) return undefined;
      if (!away && ctx.isIdle() && !isKeyRelease(keys) && !isKeyRepeat(keys)) void visit();
      return { consume: true };
    });
  });
};

/** Attaches to a terminal, or runs a verb on it, until that ends. The draft is not touched. */
export async function handOver(ctx: ExtensionContext, terminal: string, ...verb: string[]) {
  const tui = screenOf(ctx);
  // Under the kitty protocol, the key's release would otherwise be typed into the shell.
  await tui.terminal.drainInput();
  tui.stop({ preserveScreen: true });
  tui.terminal.write(CLEAR);
  // Ctrl+C is for the child, though Pi is in its process group.
  const ignore = () => {};
  process.on("SIGINT", ignore);
  try {
    const child = spawn(BINARY, [`--terminal=${terminal}`, ...verb], {
      stdio: ["inherit", "inherit", "pipe"],
    });
    const [[status], complaint] = await Promise.all([once(child, "close"), text(child.stderr)]);
    if (status === FAILED && complaint) throw new Error(complaint.trim());
  } finally {
    process.off("SIGINT", ignore);
    tui.start();
    tui.requestRender(true);
  }
}

/** Pi shows its screen only to the makers of components, and a dialog would move the cursor. */
function screenOf({ ui }: ExtensionContext): TUI {
  let screen: TUI | undefined;
  ui.setWidget("hopline-screen", (tui) => {
    screen = tui;
    return new Container();
  });
  ui.setWidget("hopline-screen", undefined);
  if (!screen) throw new Error("A terminal can be shown only in Pi's interactive mode.");
  return screen;
}
