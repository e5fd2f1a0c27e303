// What cannot be brought about at will through the real Pi.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../src/client.ts";
import { choose } from "../src/dialog.ts";
import { Sandbox } from "./harness/fleet.ts";

interface Dialog {
  render(width: number): string[];
  handleInput(key: string): void;
}

test("a question takes no key until it has been on the screen for a moment", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const tui = { terminal: { rows: 40 }, requestRender() {} };
  const theme = { fg: (_: string, text: string) => text, bold: (text: string) => text };
  const keys = { matches: (key: string, action: string) => action === `tui.select.${key}` };
  const answers: string[] = [];
  let dialog: Dialog | undefined;
  const custom = (make: (...parts: unknown[]) => Dialog) => {
    dialog = make(tui, theme, keys, (answer: string) => answers.push(answer));
  };
  const question = { title: "Run it?", body: [], options: ["Run"] };
  void choose({ ui: { custom }, mode: "tui" } as never, question, new AbortController().signal);

  t.mock.timers.tick(60_000);
  dialog?.render(80);
  dialog?.handleInput("confirm");
  assert.deepEqual(answers, []);
  t.mock.timers.tick(400);
  dialog?.handleInput("confirm");
  assert.deepEqual(answers, ["Run"]);
});

test("a request that is too large fails alone", async (t) => {
  Object.assign(process.env, new Sandbox(t).env);
  const client = await Client.connect();
  t.after(() => client.close());
  await assert.rejects(client.call("scrub", { text: "é".repeat(32 << 20) }), /at most 64 MiB/);
  assert.equal(await client.call("scrub", { text: "TOKEN=a" }), "TOKEN=[redacted]");
});
