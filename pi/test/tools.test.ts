import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, folder, holds, lacks, root } from "./harness/fleet.ts";
import type { Call, Turn } from "./harness/model.ts";
import { Pi } from "./harness/pi.ts";

const HOSTS = ["laptop", "bastion", "app", "db"];
const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** One call of each tool. The first five name the host that they ran on, and the rest leave `mark`. */
function everyTool(mark: string): Call[] {
  const path = "/srv/decoy";
  return [
    ["read", { path: `${path}/who` }],
    ["ls", { path }],
    ["find", { path, pattern: "on-*" }],
    ["grep", { path, pattern: "^on-" }],
    ["bash", { command: `cat ${path}/who` }],
    ["write", { path: `${path}/${mark}`, content: mark }],
    ["edit", { path: `${path}/log`, edits: [{ oldText: "end", newText: `${mark} end` }] }],
  ];
}

async function assertActsOn(host: string, mark: string, turn: Turn): Promise<Turn> {
  const next = await turn.call(...everyTool(mark));
  for (const result of next.results.slice(0, 5)) {
    assert.deepEqual(
      HOSTS.filter((it) => result.includes(`on-${it}`)),
      [host],
      result,
    );
  }
  await assertMarks(mark, [host]);
  return next;
}

async function assertMarks(mark: string, hosts: string[]): Promise<void> {
  for (const host of HOSTS) {
    const marked = await root(host, `grep -l ${mark} /srv/decoy/* | wc -l`);
    assert.equal(marked, hosts.includes(host) ? "2" : "0", `${mark} on ${host}`);
  }
}

test("each tool touches only the host that the model last saw", async (t) => {
  for (const host of HOSTS) {
    const decoy = `echo on-${host} >who; touch on-${host}; echo end >log; chmod -R a+w .`;
    await folder(t, host, "/srv/decoy", decoy);
  }
  const pi = await Pi.at(t, ["true"]);
  let turn = await assertActsOn("laptop", "before", await pi.ask("Go"));

  // The person hops while the model is thinking.
  await pi.sandbox.walk("ssh bastion");
  turn = await turn.call(...everyTool("during"));
  for (const result of turn.results) holds(result, "the workspace has changed");
  await assertMarks("during", []);
  holds(turn.news, "[Hopline] The workspace", "ssh://ops@bastion/home/ops");
  turn = await assertActsOn("bastion", "after", turn);

  await pi.sandbox.walk("ssh app");
  turn = await assertActsOn("app", "deeper", await turn.call(["job_list", {}]));
  await pi.sandbox.walk("exit");
  turn = await assertActsOn("bastion", "back", await turn.call(["job_list", {}]));

  // A lost link is no way home.
  await pi.sandbox.killDaemon();
  turn = await turn.call(...everyTool("lost"));
  for (const result of turn.results) holds(result, "daemon has ended");
  await assertMarks("lost", []);
  await pi.finish(turn, "It is gone.");
  await pi.enter("/hopline reconnect", "ssh://ops@bastion/home/ops · Ctrl+]");
  await pi.finish(await assertActsOn("bastion", "again", await pi.ask("Go on")), "Done.");

  // A terminal that Pi joined is not Pi's to end.
  await pi.tmux("kill-server");
  assert.equal(await pi.sandbox.run("hopline", "exec", "hostname"), "bastion");
});

test("as root, a change waits to be run, edited or rejected", async (t) => {
  await folder(
    t,
    "bastion",
    "/srv/steps",
    `echo ${PIXEL} | base64 -d >dot.png
    cp dot.png .large.png; head -c 12 dot.png >.broken.png; truncate -s 6M .large.png .broken.png`,
  );
  const pi = await Pi.at(t, ["ssh bastion", "sudo -i", "cd /srv/steps"]);
  const bash = (command: string): Call => ["bash", { command, purpose: "to tidy up" }];
  const files = () => root("bastion", "ls /srv/steps | xargs");

  let turn = await (await pi.ask("Go")).call(["read", { path: "@dot.png" }]);
  holds(JSON.stringify(turn.body), "data:image/png;base64,");
  // An image that is too large for a provider is scaled down, or else refused.
  turn = await turn.call(["read", { path: ".large.png" }], ["read", { path: ".broken.png" }]);
  holds(turn.results[0] ?? "", "Read image file");
  holds(turn.results[1] ?? "", "could not be scaled down");
  assert.equal(JSON.stringify(turn.body).split("data:image/").length, 3);
  assert.ok(JSON.stringify(turn.body).length < 1e6);
  // Ctrl+] does nothing while the agent works, and nothing later.
  await pi.press("C-]");

  let next = turn.call(bash("touch a"), bash("touch b"), bash("rm dot.png"));
  await pi.see("step 1 of 3", "to tidy up", "root on bastion");
  if ((await pi.screen()).includes("destructive:")) {
    await pi.choose("Reject", "rm dot.png");
    await pi.choose("Run all 2", "touch a", "touch b");
  } else {
    await pi.choose("Run all 2", "touch a", "touch b");
    await pi.choose("Reject", "this step?", "destructive:");
  }
  holds((await next).results[2] ?? "", "rejected");
  assert.equal(await files(), "a b dot.png");

  next = (await next).call(bash("touch c"));
  await pi.choose("Edit", "Command  touch c");
  await pi.see("Run as root on bastion");
  await pi.enter("d");
  holds((await next).news, "What ran was: touch cd");

  for (const [answer, left] of [
    ["Reject", "a b cd dot.png"],
    ["Yes, run it", "b cd dot.png"],
  ] as const) {
    next = (await next).call(bash("rm a"));
    await pi.choose("Run", "this step?", "Command  rm a");
    await pi.choose(answer, "Really run it");
    await next;
    assert.equal(await files(), left);
  }

  // All of a long step can be seen.
  const content = Array.from({ length: 80 }, (_, line) => `line ${line}.\n`).join("");
  next = (await next).call(["write", { path: "long", content }]);
  await pi.see("↑↓ to scroll", "→ Run");
  await pi.press("Down");
  await pi.choose("Reject", "+ line 79.");

  // Output that was not shared, and the local machine, are asked about. Esc rejects.
  const reads: [Call, reason: string][] = [
    [["history_output", { index: 1 }], "has not shared"],
    [["read", { path: "file:///etc/hostname" }], "reaches the local machine"],
  ];
  for (const [call, reason] of reads) {
    next = (await next).call(call);
    await pi.see("Approve this step?", reason);
    await pi.press("Escape");
    holds((await next).news, "rejected");
  }
  await pi.finish(await next, "Done.");
  await pi.see("Ctrl+] main");
});

test("another extension's bash is blocked, since it would act on this machine", async (t) => {
  const rival = `import { createBashToolDefinition } from "@earendil-works/pi-coding-agent";
    export default (pi) => pi.registerTool(createBashToolDefinition(process.cwd()));`;
  const pi = await Pi.at(t, ["ssh bastion"], (sandbox) => sandbox.write("earlier.ts", rival));
  const read: Call = ["read", { path: "/etc/hostname" }];
  const turn = await (await pi.ask("Go")).call(["bash", { command: "touch ran" }], read);
  holds(turn.results[0] ?? "", "earlier.ts replaces Hopline's bash");
  holds(turn.results[1] ?? "", "bastion");
  assert.equal(await pi.sandbox.run("ls"), "");
});

test("a job's end wakes the agent", async (t) => {
  await folder(t, "bastion", "/srv/job", "mkfifo -m 666 go");
  const pi = await Pi.at(t, ["ssh bastion"]);
  const command = "cat /srv/job/go; exit 7";
  await pi.finish(await (await pi.ask("Go")).call(["job_start", { command }]), "Started it.");
  await root("bastion", "echo >/srv/job/go");
  const woken = await pi.model.next();
  holds(woken.news, "not the user", "7");
  holds(woken.text, "ssh://ops@bastion/home/ops");
  await pi.finish(woken, "It failed.");

  // Esc ends a tool's command on its host.
  (await pi.ask("Wait"))
    .call(["bash", { command: "echo $((6 * 7))th; sleep 987" }])
    .catch(() => {});
  await pi.see("42th");
  await pi.press("Escape");
  await eventually(async () => lacks(await root("bastion", "ps -e -o args="), "sleep 987"));
});
