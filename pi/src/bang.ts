// `!cmd` and `!!cmd`, in the terminal's foreground shell.
//
// Pi keeps whatever it is given as the command's output, and shows that to the model. So it is given
// only the daemon's scrubbed result, and the person watches the real output in a widget meanwhile.

import {
  DEFAULT_MAX_BYTES,
  type ExtensionUIContext,
  truncateTail,
} from "@earendil-works/pi-coding-agent";
import type { Feature } from "./feature.ts";
import { follow } from "./progress.ts";
import type { Ran } from "./protocol.ts";
import type { Session } from "./session.ts";
import { plainLines } from "./text.ts";

const WIDGET = "hopline-bang";
const LIVE_LINES = 8;
/** How long an interrupted command may take to end before it is left running in the terminal. */
const GRACE_MS = 3000;
/** Past its own limit, Pi would point the model at a local log. */
const MAX_BYTES = DEFAULT_MAX_BYTES - 5000;

export const bang: Feature = (pi, session) => {
  pi.on("user_bash", ({ command: line, excludeFromContext }, { ui }) => ({
    operations: {
      // Pi's own argument starts with shellCommandPrefix, which is meant for this machine.
      async exec(_prefixed, _cwd, { onData, signal }) {
        const where = session.sight.status?.active;
        if (!where) throw new Error(session.sight.text);
        const params = { line, expect: where.id, share: !excludeFromContext };
        const ran = await typeLine(session, ui, params, signal);
        onData(Buffer.from(report(ran, where.uri)));
        return { exitCode: ran.exit_code };
      },
    },
  }));
};

/** Runs a line in the terminal while the person watches. `signal` interrupts it. */
export async function typeLine(
  session: Session,
  ui: ExtensionUIContext,
  params: { line: string; expect: number; share: boolean },
  signal?: AbortSignal,
): Promise<Ran> {
  const hint = ui.theme.fg("dim", "Ctrl+] to type into it");
  const live = follow((output) =>
    ui.setWidget(WIDGET, [...plainLines(output).slice(-LIVE_LINES), hint]),
  );
  const leaving = new AbortController();
  const { reply, send } = session.start<Ran>("agent.run", params, {
    onData: live.push,
    signal: leaving.signal,
  });
  signal?.addEventListener("abort", () => {
    send("interrupt");
    setTimeout(() => leaving.abort(), GRACE_MS).unref();
  });
  const ran = await reply.finally(() => {
    live.stop();
    ui.setWidget(WIDGET, undefined);
  });
  if (ran.error && !ran.text) throw new Error(ran.error);
  return ran;
}

function report({ text, error, indexes }: Ran, uri: string): string {
  const { content, truncated } = truncateTail(text.trimEnd(), { maxBytes: MAX_BYTES });
  const source = [...indexes.map((index) => `#${index}`), `in ${uri}`].join(" ");
  const lines = [truncated && "[The output is cut.]", content, error, `[${source}]`];
  return lines.filter(Boolean).join("\n");
}
