// Plays the model for the benchmark, in the real Pi joined to the caller's terminal `main`.
// It takes a call or "rest" on each line, and answers in JSON: tests/bench/src/pi.rs is the other side.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { CHECKOUT, Sandbox } from "./harness/fleet.ts";
import { type Call, Model } from "./harness/model.ts";

const undos: (() => unknown)[] = [];
const scope = { after: (undo: () => unknown) => undos.unshift(undo) };
const sandbox = new Sandbox(scope);
const model = await Model.start(scope, sandbox);
const pi = spawn("pi", ["--extension", CHECKOUT, "--no-session", "--mode", "rpc"], {
  env: { ...sandbox.env, HOPLINE_HOME: process.env.HOPLINE_HOME },
  stdio: ["pipe", "pipe", "inherit"],
});
scope.after(() => pi.kill("SIGKILL"));
const events = createInterface(pi.stdout)[Symbol.asyncIterator]();

function send(to: NodeJS.WritableStream, message: object): void {
  to.write(`${JSON.stringify(message)}\n`);
}

async function until(type: string) {
  for (;;) {
    const event = JSON.parse((await events.next()).value);
    if (event.type === type) return event;
  }
}

try {
  for (const message of ["/hopline attach main", "Go"]) {
    send(pi.stdin, { type: "prompt", message });
    await until("response");
  }
  let turn = await model.next();
  send(process.stdout, {});
  for await (const line of createInterface(process.stdin)) {
    const order: Call | "rest" = JSON.parse(line);
    if (order === "rest") {
      turn.say("Done.");
      await until("agent_settled");
      send(process.stdout, {});
      turn = await model.next();
      const at = (performance.timeOrigin + performance.now()) * 1000;
      send(process.stdout, { text: turn.news, at });
    } else {
      const start = performance.now();
      turn = await turn.call(order);
      const whole = performance.now() - start;
      const { durationMs, isError } = await until("tool_execution_end");
      const text = turn.results.join();
      send(process.stdout, { text, failed: isError, tool: durationMs, turn: whole });
    }
  }
} finally {
  for (const undo of undos) await undo();
}
