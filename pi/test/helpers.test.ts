import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { eventually, folder, holds, lacks, root } from "./harness/fleet.ts";
import { Pi } from "./harness/pi.ts";

test("the small helpers", async (t) => {
  await folder(
    t,
    "bastion",
    "/srv/help",
    "echo API_TOKEN=hunter2hunter2 >env; touch old; chown -R ops .",
  );
  const pi = await Pi.at(t, ["ssh bastion", "cd /srv/help", "cat env"]);

  await t.test("/output sends exactly what it showed", async () => {
    await pi.enter("/output 4", "Send exactly this", "> API_TOKEN=[redacted]");
    const quotes = (text: string) => text.match(/(?<=^ ?)> .*\S/gm);
    const shown = quotes(await pi.screen());
    await pi.choose("Attach");
    await pi.see("goes with your next message");
    const turn = await pi.ask("Look");
    assert.deepEqual(quotes(turn.news), shown);
    lacks(turn.text, "hunter2");
    await pi.finish(turn, "Rotate the token monthly.");
  });

  await t.test("/cmd shows a command's risk, and runs it in the terminal", async () => {
    for (const [answer, left] of [
      ["Reject", "env old"],
      ["Yes, run it", "env"],
    ] as const) {
      const turn = await pi.ask("/cmd remove the old file");
      holds(turn.text, "remove the old file", "ssh://ops@bastion/srv/help");
      turn.say("```sh\nrm -v old\n```");
      await pi.choose("Run", "Run this as ops on bastion", "rm -v old", "destructive:");
      await pi.choose(answer, "Really run it");
      await (answer === "Reject"
        ? pi.seeNo("Really run it")
        : pi.see("The user ran", "removed 'old'"));
      assert.equal(await root("bastion", "ls /srv/help | xargs"), left);
    }
    holds(await pi.sandbox.run("hopline", "history"), "rm -v old");
  });

  await t.test("Edit shows no control character, and changes none", async () => {
    const line = "printf %s 'a\tb\x1b[7m⟨41⟩' >edited";
    (await pi.ask("/cmd write it")).say(line);
    await pi.choose("Edit", "Run this as ops on bastion");
    await pi.see("'a⟨09⟩b⟨1b⟩[7m⟨27e8⟩41⟩' >edited");
    await pi.enter("2");
    await pi.choose("Run", ">edited2");
    await eventually(async () =>
      assert.equal(await root("bastion", "cat /srv/help/edited2"), "a\tb\x1b[7m⟨41⟩"),
    );
    await pi.seeNo("Running it");
  });

  await t.test("notes go with a message that they match, on their own route", async () => {
    await pi.enter("/note add --all Each token is in the vault", "Saved note 1, for all hosts");
    await pi.enter("/note save", "Saved note 2, for ops@bastion");
    await pi.enter("/note add Backups run at night", "Saved note 3");
    let turn = await pi.ask("Where is the token?");
    assert.match(turn.news, /note 2, .*monthly\.\nnote 1, .*vault/);
    lacks(turn.news, "Backups");
    await pi.finish(turn, "In the vault.");

    // So they do with one that is queued while the agent works, as does attached output.
    turn = await pi.ask("Carry on");
    await pi.enter("/output 1");
    await pi.choose("Attach", "Send exactly this");
    await pi.seeNo("Send exactly this");
    await pi.enter("When are the backups?", "Steering: When are");
    turn = await turn.call(["job_list", {}]);
    holds(turn.news, "When are the backups?", "Backups run at night", "attaches the recent output");
    turn = await turn.call(["job_list", {}]);
    assert.equal(turn.text.split("Backups run at night").length, 2);
    await pi.finish(turn, "At night.");

    await pi.sandbox.walk("sudo -i");
    await pi.see("ssh://root@bastion");
    turn = await pi.ask("And this token?");
    holds(turn.news, "note 1");
    lacks(turn.news, "note 2");
    await pi.finish(turn, "There too.");

    await pi.enter("/note delete 1", "Deleted note 1");
    await pi.enter("/note list", "note 3, for ops@bastion: Backups");
    await pi.tmux("set-buffer", `/note add ${"é".repeat(4001)}`, ";", "paste-buffer", "-p");
    await pi.press("Enter");
    await pi.see("this has 4001");
    const path = join(pi.sandbox.path, "hopline/data/notes.json");
    const { version, notes } = JSON.parse(readFileSync(path, "utf8"));
    assert.deepEqual([statSync(path).mode & 0o777, version, notes.length], [0o600, 1, 2]);
  });
});
