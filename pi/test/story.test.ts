import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { eventually, folder, holds, lacks, root } from "./harness/fleet.ts";
import { COLUMNS, Pi } from "./harness/pi.ts";
import { draw } from "./harness/picture.ts";

const SHOP = String.raw`
printf 'listen = 8080\nworkers = sixteen\n' >shop.conf
cat >check <<'END'
#!/bin/sh
grep -q '^workers = [0-9]' /etc/shop/shop.conf && exec echo 'shop.conf is valid'
echo 'connecting with DB_PASSWORD=hunter2hunter2'
echo 'shop.conf:2: workers must be a number' && exit 1
END
chmod 700 . check; chmod 600 shop.conf`;

test("the whole story, from /hopline to an edit as root and back", async (t) => {
  await folder(t, "app", "/etc/shop", SHOP);
  for (const host of ["bastion", "app"]) {
    t.after(() => root(host, "rm /home/*/.hushlogin"));
    await root(host, "for home in /home/*; do touch $home/.hushlogin; done");
  }
  const pi = await Pi.start(t, undefined, 37);
  const before = await pi.ask("Remember the walrus");
  lacks(before.text, "Hopline");
  await pi.finish(before, "Noted.");

  await pi.enter("/hopline", `file://${pi.sandbox.cwd}`);
  await pi.type("a draft");
  await pi.press("Left", "C-]");
  await pi.see("dev@laptop");
  await pi.enter("ssh bastion", "ops@bastion:~$");
  await pi.enter("ssh app", "deploy@app:~$");
  await pi.enter("sudo -i", "root@app:~#");
  await pi.enter("cd /etc/shop", "root@app:/etc/shop#");
  await pi.enter("./check", "must be a number\n[hopline] root@app");
  const terminal = await pi.capture();
  await pi.press("C-]");
  await pi.see("ssh://root@app/etc/shop", "a draft");
  await pi.type("!");
  await pi.see("a draf!t");
  await pi.press("C-e", "C-u");

  await pi.enter("/history", "0 selected", "sudo -i");
  await pi.type("chec");
  await pi.press("Space", "C-o");
  await pi.see("1 selected", "│ shop.conf:2: workers must be a number");
  await pi.seeNo("sudo -i");
  await pi.press("Enter");
  await pi.see("[history #");
  let turn = await pi.ask("Why did this fail? Fix it.");
  holds(turn.news, "`./check` in ssh://root@app/etc/shop, exit 1, 20", "as root on app");
  lacks(turn.text, "walrus", "must be a number", "/mounts/");

  const index = Number(/\[history #(\d+) `/.exec(turn.news)?.[1]);
  turn = await turn.call(["history_output", { index }]);
  holds(turn.news, "workers must be a number");
  lacks(turn.text, "hunter2");
  const edits = [{ oldText: "sixteen", newText: "16" }];
  const edited = turn.call(["edit", { path: "shop.conf", edits }]);
  await pi.see("ran unasked", "→ Run");
  const picture = process.env.HOPLINE_TEST_PICTURE;
  if (picture) writeFileSync(picture, draw([terminal, await pi.capture()], COLUMNS));
  await pi.choose("Run", "root on app", "edit shop.conf", "+ 16");
  await pi.finish(await edited, "It is fixed.");
  await pi.see("+2 workers = 16", "approved · ssh://root@app/etc/shop");
  assert.equal(await root("app", "stat -c '%U %a' /etc/shop/shop.conf"), "root 600");
  assert.equal(await root("app", "/etc/shop/check"), "shop.conf is valid");

  await pi.enter("/hopline", "Remember the walrus");
  await pi.seeNo("ssh://");
  turn = await (await pi.ask("Where are you?")).call(["bash", { command: "hostname" }]);
  assert.deepEqual(
    turn.results.map((it) => it.trim()),
    ["laptop"],
  );
  lacks(turn.text, "Hopline", "shop.conf");
  await pi.finish(turn, "At home.");

  // The terminal has waited, and ends only with Pi.
  await pi.enter("/hopline", "ssh://root@app/etc/shop");
  process.kill(Number(await pi.tmux("display", "-p", "#{pane_pid}")), "SIGKILL");
  await eventually(async () => {
    assert.equal(await pi.sandbox.run("hopline", "term", "list", "--json"), "[]");
    lacks(await root("app", "ps -e -o user=,args="), "deploy", "-bash");
    lacks(await root("bastion", "ps -e -o user="), "ops");
  });
});
