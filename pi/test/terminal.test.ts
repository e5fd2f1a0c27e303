import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, holds, lacks, root } from "./harness/fleet.ts";
import { Pi } from "./harness/pi.ts";

test("! and !! run in the terminal's shell, and only ! reaches the model", async (t) => {
  const pi = await Pi.at(t, ["true"], (sandbox) =>
    sandbox.configure({ shellCommandPrefix: "export FOR_THE_LAPTOP=prefixed" }),
  );
  await pi.enter("!ssh bastion", "ssh://ops@bastion/home/ops", "[#2 in");
  await pi.enter("!cd /etc", "ssh://ops@bastion/etc", "[#3 in");
  await pi.enter(
    "!seq 3000; printf 'API_TOKEN=%s\\n' $(echo abcdef | md5sum | cut -c-32); false",
    "[#4 in",
  );
  await pi.enter("!!echo private-$((6 * 7))", "private-42", "[#5 in");
  await pi.enter("!echo begun-$((6 * 7)); sleep 986", "begun-42");
  await pi.press("Escape");
  await pi.see("cancelled");
  lacks(await root("bastion", "ps -e -o args="), "sleep 986");
  holds(await pi.sandbox.run("hopline", "history"), "cd /etc", "echo private", "sleep 986");

  let turn = await pi.ask("Well?");
  holds(turn.news, "\n3000\nAPI_TOKEN=", "[#4 in ssh://ops@bastion/etc]", "code 1", "begun-42");
  const secret = await pi.sandbox.run("sh", "-c", "echo abcdef | md5sum | cut -c-32");
  lacks(turn.text, secret, "private", "pi-bash");
  turn = await turn.call(["history_output", { index: 4, limit: 2 }]);
  holds(turn.news, "1\n2\n");
  const asked = turn.call(["history_output", { index: 5 }]);
  await pi.choose("Run", "has not shared this output");
  turn = await asked;
  holds(turn.news, "private-42");

  // Pi's shellCommandPrefix reaches neither the terminal nor a job.
  turn = await turn.call(["bash", { command: "echo [$FOR_THE_LAPTOP]" }]);
  assert.equal(turn.results.join().trim(), "[]");
  lacks(await pi.sandbox.run("hopline", "history"), "prefixed");
});

test("the footer and the model are told where the terminal is not followed", async (t) => {
  const pi = await Pi.at(t, ["ssh bastion"]);
  const assertTold = async (footer: string, words: string) => {
    await pi.see(footer);
    const turn = await pi.ask("And now?");
    holds(turn.news, words);
    await pi.finish(turn, `Seen ${words.length}.`);
  };
  const type = (line: string) => pi.sandbox.run("hopline", "term", "write", "main", `${line}\r`);

  await type("command ssh app");
  await assertTold("not followed: command ssh app", "is running `command ssh app`");
  await eventually(async () => {
    holds(await pi.sandbox.run("hopline", "term", "screen", "main"), "deploy@app");
  });
  await type("exit");
  await pi.seeNo("not followed");

  t.after(() => root("bastion", "usermod -s /bin/bash svc"));
  await root("bastion", "usermod -s /bin/dash svc");
  await type("sudo -i -u svc");
  await assertTold("Pending ssh://svc@bastion", "where tools cannot act");

  // The server's end of this terminal's own connection.
  await root("bastion", "pkill -KILL -u ops -x sshd-session");
  await assertTold("unavailable, /hopline reconnect", "It is unavailable");
  await pi.enter("!hostname", "Bash command failed");

  await pi.enter("/hopline reset", "Close terminal main");
  await pi.press("Enter");
  await pi.see(`file://${pi.sandbox.cwd} ·`);
  assert.equal(await pi.sandbox.run("hopline", "exec", "hostname"), "laptop");
});

test("Pi's own terminal takes keys during a ! line, starts again after exit, and ends with Pi", async (t) => {
  const pi = await Pi.start(t);
  await pi.enter("!echo mine-$((6 * 7))", "mine-42");
  await pi.enter("/hopline attach absent", "no terminal named absent");
  await pi.enter("/hopline", "Ctrl+] pi-");

  await pi.enter("!read -rp $((6 * 7))'? ' answer; echo got-$answer", "42?", "Ctrl+] to type");
  // The key as a terminal with the kitty protocol sends it.
  await pi.type("\x1b[93;5u");
  await pi.see("dev@laptop");
  await pi.enter("yes", "got-yes");
  await pi.enter("echo second", "second\n[hopline]");
  await pi.press("C-]");
  await pi.see("got-yes", "[#1 in");

  await pi.enter("/history", "0 selected", "echo second");
  await pi.press("Space", "Down", "Space", "Up", "Space");
  await pi.see("1 selected", "[x]    #1", "→ [ ]    #2");
  await pi.press("Escape");
  await pi.seeNo("selected", "[history #");

  await pi.press("C-]");
  await pi.see("dev@laptop");
  await pi.enter("exit", "No workspace");
  await pi.press("C-]");
  await pi.see("dev@laptop");
  await pi.press("C-]");
  await pi.see(`file://${pi.sandbox.cwd} · Ctrl+]`);

  // No model has spoken in the first conversation, so Pi never saved it.
  await pi.enter("/hopline", "mine-42");
  await pi.press("C-d");
  await eventually(async () => {
    assert.equal(await pi.sandbox.run("hopline", "term", "list", "--json"), "[]");
  });
});

test("reconnecting asks for a password at Hopline's prompt, also in Pi's scrolling layout", async (t) => {
  const pi = await Pi.start(t, (sandbox) => sandbox.configure({ tuiMode: "regular" }));
  await pi.enter("/hopline", "Ctrl+] pi-");
  await pi.press("C-]");
  await pi.see("dev@laptop");
  await pi.enter("ssh bastion", "ops@bastion:~$");
  await pi.enter("su - svc", "Password:");
  await pi.enter("correct-horse", "svc@bastion:~$");
  await pi.press("C-]");
  await pi.see("ssh://svc@bastion/home/svc");

  await pi.sandbox.killDaemon();
  await pi.see("No workspace");
  await pi.enter("/hopline reconnect", "Password:");
  await pi.enter("correct-horse", "ssh://svc@bastion/home/svc · ops@bastion > svc@bastion");
  const turn = await (await pi.ask("Who?")).call(["bash", { command: "id -un" }]);
  assert.equal(turn.results.join().trim(), "svc");
  lacks(turn.text, "correct-horse");
});
