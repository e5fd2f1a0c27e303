import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { folder, holds, root, Sandbox } from "./harness/fleet.ts";

test("the official TypeScript SDK drives `hopline mcp`", async (t) => {
  await folder(t, "bastion", "/srv/mcp", "echo old >conf; chmod 600 conf");
  const sandbox = new Sandbox(t);
  await sandbox.walk("ssh bastion");
  const client = new Client({ name: "sdk", version: "1" }, { capabilities: { elicitation: {} } });
  const questions: string[] = [];
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    questions.push(params.message);
    return { action: "accept", content: {} };
  });
  const { env, cwd } = sandbox;
  await client.connect(new StdioClientTransport({ command: "hopline", args: ["mcp"], env, cwd }));
  t.after(() => client.close());
  const call = async (name: string, input: Record<string, unknown>, fails = false) => {
    const { content, isError = false } = await client.callTool({ name, arguments: input });
    assert.equal(isError, fails, JSON.stringify(content));
    return JSON.stringify(content);
  };

  const { tools } = await client.listTools();
  const hints = (wanted: string) => tools.find(({ name }) => name === wanted)?.annotations;
  assert.equal(hints("read")?.readOnlyHint, true);
  assert.equal(hints("bash")?.destructiveHint, true);
  holds(await call("bash", { command: "id -un" }), "ssh://ops@bastion/home/ops");

  await sandbox.walk("sudo -i");
  holds(await call("read", { path: "/srv/mcp/conf" }, true), "acknowledge");
  const { active } = JSON.parse(await sandbox.run("hopline", "status", "--json"));
  await call("acknowledge", { id: active.id });
  const edits = [{ oldText: "old", newText: "new" }];
  holds(await call("edit", { path: "/srv/mcp/conf", edits }), "ssh://root@bastion/root");
  holds(questions.join(), "edit /srv/mcp/conf", "As root on bastion");
  assert.equal(await root("bastion", "cat /srv/mcp/conf"), "new");
});
