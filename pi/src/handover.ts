// Ctrl+]: Pi steps aside, and the hopline program has the screen and the keyboard.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Container, isKeyRelease, isKeyRepeat, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { BINARY } from "./client.ts";
import type { Feature } from "./feature.ts";
import type { Session } from "./session.ts";
import { messageOf } from "./text.ts";

/** The status of Hopline's own failures. */
const FAILED = 125;
const CLEAR = "\x1b[H\x1b[2J";
const WAITING = " A step waits for your approval. Ctrl+] returns to Pi. ";
const REPAINT_MS = 1000;

export const handover: Feature = (pi, session) => {
  pi.on("session_start", (_, ctx) => {
    let away = false;
    const visit = async () => {
      away = true;
      try {
        await session.revive();
        await handOver(ctx, session, session.terminal);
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
export async function handOver(
  ctx: ExtensionContext,
  session: Session,
  terminal: string,
  ...verb: string[]
) {
  const tui = screenOf(ctx);
  // Under the kitty protocol, the key's release would otherwise be typed into the shell.
  await tui.terminal.drainInput();
  tui.stop({ preserveScreen: true });
  tui.terminal.write(CLEAR);
  // Ctrl+C is for the child, though Pi is in its process group.
  const ignore = () => {};
  process.on("SIGINT", ignore);
  const stopCalling = callBack(tui, session);
  try {
    const child = spawn(BINARY, [`--terminal=${terminal}`, ...verb], {
      stdio: ["inherit", "inherit", "pipe"],
    });
    const [[status], complaint] = await Promise.all([once(child, "close"), text(child.stderr)]);
    if (status === FAILED && complaint) throw new Error(complaint.trim());
  } finally {
    stopCalling();
    process.off("SIGINT", ignore);
    tui.start();
    tui.requestRender(true);
  }
}

/**
 * Rings and shows a banner while a step waits, until the result is called. Pi does not take the screen
 * back by itself, since the keys that the person is typing would go to the question.
 */
function callBack({ terminal }: TUI, session: Session): () => void {
  let shown = false;
  const paint = () => {
    const waits = session.steps.length > 0;
    if (!waits && !shown) return;
    const column = Math.max(1, terminal.columns - WAITING.length + 1);
    const banner = waits ? `\x1b[7;33m${WAITING.slice(0, terminal.columns)}` : "\x1b[K";
    terminal.write(`${shown ? "" : "\x07"}\x1b7\x1b[1;${column}H\x1b[m${banner}\x1b8`);
    shown = waits;
  };
  // The program scrolls the banner away, or paints over it.
  const repainting = setInterval(paint, REPAINT_MS);
  session.on("steps", paint);
  return () => {
    clearInterval(repainting);
    session.off("steps", paint);
  };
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
