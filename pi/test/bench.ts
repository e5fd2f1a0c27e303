// Times tool calls in the real Pi beside the same work on the command line, one hop away.

import { CHECKOUT, folder, holds, Sandbox } from "./harness/fleet.ts";
import { type Call, Model } from "./harness/model.ts";

const SAMPLES = 100;
const WORK: [line: string, call: Call, result: string][] = [
  ["exec true", ["bash", { command: "true" }], "(no output)"],
  ["read /srv/bench/file", ["read", { path: "/srv/bench/file" }], "1000"],
  ["ls /srv/bench", ["ls", { path: "/srv/bench" }], "file"],
];

const undos: (() => unknown)[] = [];
const scope = { after: (undo: () => unknown) => undos.push(undo) };

function median(samples: number[]): number {
  return samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? Number.NaN;
}

/** A shell does the timing, since Node is slow to start a process. */
async function timeCli(sandbox: Sandbox, line: string): Promise<number> {
  const script = `s=$EPOCHREALTIME; hopline ${line} >/dev/null; echo $s $EPOCHREALTIME`;
  const [start = 0, end = 0] = (await sandbox.run("bash", "-ec", script)).split(" ").map(Number);
  return (end - start) * 1000;
}

async function converse(sandbox: Sandbox, ...commands: string[]) {
  const model = await Model.start(scope, sandbox);
  const words = ["--extension", CHECKOUT, "--no-session", "--mode", "json", ...commands, "Go"];
  const printed = sandbox.run("pi", ...words);
  let turn = await model.next();
  return {
    /** From the model's call to Pi's next request. */
    async time(call: Call, result: string): Promise<number> {
      const start = performance.now();
      turn = await turn.call(call);
      const elapsed = performance.now() - start;
      holds(turn.news, result);
      return elapsed;
    },
    /** Pi's own figure for each tool call. */
    async end(): Promise<number[]> {
      turn.say("Done.");
      const events = (await printed).split("\n").map((line) => JSON.parse(line));
      return events.filter(({ type }) => type === "tool_execution_end").map((it) => it.durationMs);
    },
  };
}

try {
  const sandbox = new Sandbox(scope);
  await folder(scope, "bastion", "/srv/bench", "seq 1000 >file");
  await sandbox.walk("ssh bastion");
  const print = (...cells: string[]) => process.stdout.write(`| ${cells.join(" | ")} |\n`);
  print("Tool", "CLI", "Pi", "Pi's extra", "Turn", "Bare turn");
  print(...Array(6).fill("---"));
  for (const [line, call, result] of WORK) {
    const on = await converse(sandbox, "/hopline attach main");
    const off = await converse(new Sandbox(scope));
    // They take turns, so that a change in the machine's load falls on all alike.
    const samples = { cli: [] as number[], turn: [] as number[], bare: [] as number[] };
    while (samples.cli.length < SAMPLES) {
      samples.cli.push(await timeCli(sandbox, line));
      samples.bare.push(await off.time(["absent", {}], "not found"));
      samples.turn.push(await on.time(call, result));
    }
    await off.end();
    const [cli, tool] = [median(samples.cli), median(await on.end())];
    const figures = [cli, tool, tool - cli, median(samples.turn), median(samples.bare)];
    print(call[0], ...figures.map((ms) => `${ms.toFixed(1)} ms`));
  }
} finally {
  for (const undo of undos) await undo();
}
