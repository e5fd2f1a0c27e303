// Putting waiting steps to the person. The daemon decides what waits, and checks each answer.

import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { choose } from "./dialog.ts";
import { editScript } from "./edit.ts";
import { type Feature, watch } from "./feature.ts";
import type { Decision, Step } from "./protocol.ts";
import { messageOf } from "./text.ts";

export const COLOURS = { "read-only": "success", change: "warning", destructive: "error" } as const;
const REJECT: Decision = { decision: "reject" };

export const approval: Feature = (pi, session) => {
  const answered = new Set<Step["id"]>();
  /** Withdraws the question that is showing, once its steps are no longer the waiting ones. */
  let asking: AbortController | undefined;

  watch(pi, session, "steps", async (ctx) => {
    if (asking) return asking.abort();
    for (;;) {
      const [first, ...others] = session.steps.filter(({ id }) => !answered.has(id));
      if (!first) break;
      asking = new AbortController();
      const decisions = await ask(ctx, first, others, asking.signal);
      const sent = decisions.map(([{ id }, decision]) => {
        answered.add(id);
        return session.call("approval.decide", { step: id, by: "Pi", ...decision });
      });
      await Promise.all(sent).catch((error) => ctx.ui.notify(messageOf(error), "warning"));
    }
    asking = undefined;
    if (session.steps.length === 0) answered.clear();
  });
};

/** No decision means that the question is to be put again. */
async function ask(
  ctx: ExtensionContext,
  step: Step,
  others: Step[],
  signal: AbortSignal,
): Promise<[Step, Decision][]> {
  const { theme } = ctx.ui;
  const isMild = ({ risk }: Step) => risk !== "destructive";
  // Run all covers exactly the steps that are shown.
  const shown = isMild(step) ? [step, ...others.filter(isMild)] : [step];
  const all = `Run all ${shown.length}`;
  const choices = ["Run", step.script !== null && "Edit", "Reject", shown.length > 1 && all];
  const title = others.length ? `Approve step 1 of ${others.length + 1}?` : "Approve this step?";
  const body = shown.flatMap((it) => describe(it, theme));
  const options = choices.filter((it) => it !== false);
  const choice = await choose(ctx, { title, body, options }, signal);

  if (choice === undefined && signal.aborted) return [];
  if (choice === all) return shown.map((it) => [it, { decision: "run", confirmed: false }]);
  if (choice === "Edit") {
    const script = await editScript(
      ctx.ui,
      `Run as ${step.user} on ${step.host}`,
      step.script ?? "",
    );
    return script?.trim() ? [[step, { decision: "edit", script }]] : [];
  }
  if (choice !== "Run") return [[step, REJECT]];
  if (isMild(step)) return [[step, { decision: "run", confirmed: false }]];

  const warning = `This is destructive. Really run it as ${step.user} on ${step.host}?`;
  const second = { title: warning, body, options: ["Reject", "Yes, run it"] };
  const confirmation = await choose(ctx, second, signal);
  if (confirmation === undefined && signal.aborted) return [];
  return [[step, confirmation === "Yes, run it" ? { decision: "run", confirmed: true } : REJECT]];
}

function describe(step: Step, theme: Theme): string[] {
  const field = (name: string, value: string) => theme.fg("muted", name.padEnd(9)) + value;
  const who = theme.bold(`${step.user} on ${step.host}`);
  const route = step.route.length > 1 ? theme.fg("dim", `  ${step.route.join(" > ")}`) : "";
  const paint = (line: string) => {
    if (step.script !== null || !/^[-+] /.test(line)) return theme.bold(line);
    return theme.fg(line.startsWith("+") ? "toolDiffAdded" : "toolDiffRemoved", line);
  };
  return [
    "",
    field("As", `${who}, in ${step.uri}${route}`),
    field("Risk", `${theme.fg(COLOURS[step.risk], step.risk)}: ${step.reason}`),
    ...(step.purpose ? [field("Purpose", step.purpose)] : []),
    ...step.lines.map((line, index) => field(index ? "" : "Command", paint(line))),
  ];
}
