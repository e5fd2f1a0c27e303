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
  const once = `s=$EPOCHREALTIME; hopline ${line} >/dev/null; echo $s $EPOCHREALTIME`;
  const times = await sandbox.run("bash", "-ec", `for _ in {1..${SAMPLES}}; do ${once}; done`);
  const pairs = times.split("\n").map((pair) => pair.split(" ").map(Number));
  return median(pairs.map(([start = 0, end = 0]) => (end - start) * 1000));
}

/** Pi's own figure for the tool, and the time from the model's call to its next request. */
async function timePi(sandbox: Sandbox, model: Model, call: Call, result: string, on: boolean) {
  const words = ["--extension", CHECKOUT, "--no-session", "--mode", "json"];
  const printed = sandbox.run("pi", ...words, ...(on ? ["/hopline attach main"] : []), "Go");
  let turn = await model.next();
  const turns = [];
  while (turns.length < SAMPLES) {
    const start = performance.now();
    turn = await turn.call(call);
    turns.push(performance.now() - start);
    holds(turn.news, result);
  }
  turn.say("Done.");
  const events = (await printed).split("\n").map((line) => JSON.parse(line));
  const ends = events.filter(({ type }) => type === "tool_execution_end");
  return { tool: median(ends.map(({ durationMs }) => durationMs)), turn: median(turns) };
}

try {
  const sandbox = new Sandbox(scope);
  const model = await Model.start(scope, sandbox);
  await folder(scope, "bastion", "/srv/bench", "seq 1000 >file");
  await sandbox.walk("ssh bastion");
  const print = (...cells: string[]) => process.stdout.write(`| ${cells.join(" | ")} |\n`);
  print("Tool", "CLI", "Pi", "Pi's extra", "Whole turn", "Turn with no tool");
  print(...Array(6).fill("---"));
  for (const [line, call, result] of WORK) {
    const cli = await timeCli(sandbox, line);
    const { tool, turn } = await timePi(sandbox, model, call, result, true);
    const bare = await timePi(sandbox, model, ["absent", {}], "not found", false);
    print(call[0], ...[cli, tool, tool - cli, turn, bare.turn].map((ms) => `${ms.toFixed(1)} ms`));
  }
} finally {
  for (const undo of undos) await undo();
}
