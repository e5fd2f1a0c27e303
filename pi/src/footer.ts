// The line of Pi's footer that says where tools act.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { type Feature, watch } from "./feature.ts";
import type { Sight } from "./protocol.ts";
import { printable } from "./text.ts";

export const footer: Feature = (pi, session) => {
  watch(pi, session, "sight", ({ ui }) => {
    const hint = ui.theme.fg("dim", `Ctrl+] ${session.terminal}`);
    ui.setStatus("hopline", [...describe(session.sight, ui.theme), hint].join(" · "));
  });
};

function describe({ status }: Sight, theme: Theme): string[] {
  if (!status) return [theme.fg("error", "No workspace: the terminal has ended")];
  const { active, pending, foreground } = status;
  const parts = [theme.bold(theme.fg(active.user === "root" ? "warning" : "accent", active.uri))];
  if (active.state === "unavailable") {
    parts.push(theme.fg("error", `unavailable, /hopline reconnect: ${active.reason}`));
  }
  if (pending) parts.push(theme.fg("warning", `Pending ${pending.uri}: ${pending.reason}`));
  if (foreground) {
    parts.push(theme.fg("warning", `not followed: ${printable(foreground).slice(0, 60)}`));
  }
  if (active.route.length > 1) parts.push(theme.fg("dim", active.route.join(" > ")));
  return parts;
}
