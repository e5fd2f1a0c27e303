import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, folder, holds, lacks, root } from "./harness/fleet.ts";
import type { Call } from "./harness/model.ts";
import { Pi } from "./harness/pi.ts";

function idIn(text: string): string {
  const [id] = /live-[0-9a-f]{6}/.exec(text) ?? assert.fail(`no terminal in:\n${text}`);
  return id;
}

test("live terminals under sudo -i", async (t) => {
  await folder(t, "bastion", "/srv/live", "mkfifo go; echo served >page");
  const pi = await Pi.at(t, ["ssh bastion", "sudo -i", "cd /srv/live"]);
  const setPolicy = (policy: string) =>
    pi.sandbox.write("hopline/config.toml", `[[route]]\nmatch = "**"\npolicy = "${policy}"`);
  const release = (text: string) => root("bastion", `echo ${text} >/srv/live/go`);

  await t.test("each policy holds the steps that it should", async () => {
    // Those that run do not end by themselves, which could start a turn.
    const reading: Call = ["terminal_start", { command: "cat page -" }];
    const change: Call = ["terminal_start", { command: "touch made; cat" }];
    const loss: Call = ["terminal_start", { command: "rm -r page" }];
    const started: string[] = [];
    let turn = await pi.ask("Try them");
    for (const [policy, unasked, held, risk] of [
      ["ask", undefined, reading, "read-only:"],
      ["read-only", reading, change, "change:"],
      ["guarded", change, loss, "destructive:"],
    ] as const) {
      setPolicy(policy);
      if (unasked) {
        turn = await turn.call(unasked);
        holds(turn.news, "[Terminal live-");
        started.push(idIn(turn.news));
      }
      const next = turn.call(held);
      await pi.see("Approve this step?", risk);
      await pi.press("Escape");
      turn = await next;
      holds(turn.news, "rejected");
    }
    await eventually(async () => holds(await root("bastion", "ls /srv/live | xargs"), "made page"));
    for (const id of started) {
      turn = await turn.call(["terminal_close", { id }]);
      holds(turn.news, `Closed ${id}`);
    }
    await pi.finish(turn, "Tried.");
  });

  await t.test("the agent drives a REPL, but not while the person has taken it over", async () => {
    const command = "PYTHON_BASIC_REPL=1 python3 -q";
    let turn = await (await pi.ask("Open Python")).call(["terminal_start", { command }]);
    const id = idIn(turn.results.join());
    turn = await turn.call(["terminal_read", { id, regex: "^>>>" }]);
    turn = await turn.call(["terminal_send", { id, text: "import os; 'uid', os.getuid()\n" }]);
    await pi.see("│ ('uid', 0)");

    await pi.press("M-o");
    await pi.see("\n('uid', 0)\n");
    await pi.enter("answer = 6 * 7; answer", "\n42\n");
    await pi.press("C-]");
    await pi.see("you have taken over", "│ 42");
    const use: Call = ["terminal_send", { id, text: "answer + 1\n" }];
    turn = await turn.call(use);
    holds(turn.news, "the user has taken over");
    await pi.finish(turn, "Yours.");

    await pi.press("M-h");
    turn = await pi.model.next();
    holds(turn.news, `handed terminal ${id} back`);
    await pi.seeNo("you have taken over");
    turn = await turn.call(use);
    await pi.see("│ 43");
    await pi.finish(turn, "Mine.");

    await pi.press("M-k");
    await pi.see(`Kill ${id}?`);
    await pi.press("Enter");
    turn = await pi.model.next();
    holds(turn.news, `Terminal ${id} (${command})`);
    await pi.see(`${id} has ended`);
    await pi.finish(turn, "Gone.");
  });

  await t.test("a dispatched command's end is told to both", async () => {
    const start = { command: "cat go; exit 5", mode: "dispatch" };
    await pi.finish(await (await pi.ask("Build")).call(["terminal_start", start]), "Begun.");
    await release("'**built**'");
    const turn = await pi.model.next();
    holds(turn.news, "has exited with code 5", "> **built**");
    await pi.see("has ended (exit 5)", "> **built**");
    await pi.finish(turn, "It failed.");
  });

  await t.test("hands-free output starts a turn", async () => {
    const start = { command: "cat go; exec sleep 600", mode: "hands-free", interval: 1 };
    let turn = await (await pi.ask("Follow")).call(["terminal_start", start]);
    const id = idIn(turn.results.join());
    await pi.finish(turn, "Following.");
    await release("halfway");
    turn = await pi.model.next();
    holds(turn.news, "is running", "> halfway");
    await pi.finish(await turn.call(["terminal_close", { id }]), "Enough.");
  });

  await t.test("a monitor on a dev server wakes the agent only on its trigger", async () => {
    const command = "exec python3 -u -m http.server --bind 127.0.0.1 0";
    let turn = await (await pi.ask("Serve")).call(["terminal_start", { command }]);
    const id = idIn(turn.results.join());
    turn = await turn.call(["terminal_read", { id, regex: "port \\d+ " }]);
    const port = /port (\d+)/.exec(turn.news)?.[1];
    const triggers = [{ regex: '" (\\d+) -', above: 399 }];
    await pi.finish(await turn.call(["monitor_start", { terminal: id, triggers }]), "Watching.");
    const get = "import http.client as c, sys; h = c.HTTPConnection(*sys.argv[1:3])";
    const request = `python3 -c '${get}; h.request("GET", sys.argv[3]); h.getresponse().read()'`;
    await root("bastion", `for p in /page /missing; do ${request} 127.0.0.1 ${port} $p; done`);
    turn = await pi.model.next();
    holds(turn.news, "GET /missing");
    lacks(turn.news, "GET /page");
    await pi.finish(await turn.call(["terminal_close", { id }]), "Stopped.");
    await eventually(async () => lacks(await root("bastion", "ps -e -o args="), "http.server"));
  });

  await t.test("wake-ups pause after five turns with no word from the person", async () => {
    const start = { command: "cat <>go", mode: "dispatch" };
    let turn = await (await pi.ask("Listen")).call(["terminal_start", start]);
    const id = idIn(turn.results.join());
    turn = await turn.call(["monitor_start", { terminal: id, cooldown: 0 }]);
    for (const count of [1, 2, 3, 4, 5]) {
      await pi.finish(turn, `Before ${count}.`);
      await release(`ring-${count}`);
      turn = await pi.model.next();
      holds(turn.news, `> ring-${count}`);
    }
    await pi.finish(turn, "Five.");
    await release("ring-6");
    await pi.see("Wake-ups are paused");
    turn = await pi.ask("Enough");
    holds(turn.news, "> ring-6", "Enough");
    await pi.finish(await turn.call(["terminal_close", { id }]), "Closed.");
  });

  await t.test("the person attaches to a tmux session on the host", async (t) => {
    t.after(() => root("bastion", "tmux kill-session -t =shared"));
    await root("bastion", "tmux new-session -d -s shared 'echo in-tmux; exec sleep 600'");
    await pi.enter("/live tmux shared", "│ in-tmux");
  });

  await t.test("a step that waits calls the person back from a terminal", async () => {
    const colourful = "printf '\\033[31m%s\\033[m\\n' red-$((6 * 7)); cat";
    await pi.enter(`/live run ${colourful}`, "│ red-42");
    holds(await pi.capture(), "\x1b[31mred-42");
    const turn = await pi.ask("Tidy up");
    await pi.press("M-o");
    await pi.seeNo("Alt+O");
    const next = turn.call(["bash", { command: "rm page" }]);
    await pi.see("A step waits for your approval");
    await pi.press("C-]");
    await pi.choose("Reject", "rm page");
    await pi.finish(await next, "Left it.");
  });

  await t.test("a long step is not cut off by a terminal's rows", async () => {
    await pi.enter("/live run seq 40; cat", "│ 40");
    const command = `rm page${"\ntrue".repeat(80)}`;
    const next = (await pi.ask("Once more")).call(["bash", { command }]);
    await pi.choose("Reject", "↑↓ to scroll");
    await pi.finish(await next, "As you wish.");
    await pi.see("│ 40");
  });

  await t.test("the next Pi finds them, and hears of one that ended meanwhile", async () => {
    const start = { command: "cat go; exit 6", mode: "dispatch" };
    const begun = await (await pi.ask("Build again")).call(["terminal_start", start]);
    await pi.finish(begun, "Under way.");
    await pi.restart();
    await release("late");
    await pi.sandbox.run("hopline", "term", "wait", idIn(begun.results.join()), "--exit");
    await pi.enter("/hopline attach main", "│ 40", "has exited with code 6");
    lacks(await pi.screen(), "ends with Pi", "paused");
    const id = idIn(/╭.*/.exec(await pi.screen())?.[0] ?? "");
    const turn = await pi.ask("Where were we?");
    holds(turn.text, "> late");
    await turn.call(["terminal_send", { id, text: "still here\n" }]);
    await pi.see("│ still here");
  });
});

test("what a person starts needs no approval, and is found again after a restart", async (t) => {
  const pi = await Pi.start(t);
  const echoer = `agents.echoer = ["sh", "-c", 'echo "got $0"; read line']`;
  pi.sandbox.write("hopline/config.toml", `${echoer}\n[[route]]\nmatch = "**"\npolicy = "ask"`);
  await pi.enter("/hopline", "Ctrl+] pi-");
  await pi.press("M-r");
  await pi.see("Run in file://");
  await pi.enter("echo up-$((6 * 7)); exec sleep 600", "│ up-42");
  const id = idIn(await pi.screen());
  await pi.press("M-x");
  await pi.see("1 detached");
  await pi.seeNo("│ up-42");
  await pi.press("M-a");
  await pi.see("Attach to", id);
  await pi.press("Down", "Enter");
  await pi.see("│ up-42");

  // Pi's own terminal ends with Pi, and so does its login.
  await pi.enter("!ssh bastion", "ssh://ops@bastion/home/ops ·");
  await pi.enter("/live run echo far; exec sleep 985", "│ far", "ends with Pi");
  await pi.restart();
  await eventually(async () => lacks(await root("bastion", "ps -e -o args="), "sleep 985"));
  await pi.enter("/hopline", "│ up-42", "(echo far; exec sleep 985) in ssh://ops@bastion");
  await pi.enter("/spawn echoer fix $(it)'s bug", "│ got fix $(it)'s bug");

  await pi.sandbox.walk("echo mine");
  await pi.enter("/live attach main", "│ mine");
  await pi.enter("/live kill", "main is your own terminal");
  await pi.enter("/live detach", "│ got fix");
  const turn = await (await pi.ask("What runs?")).call(["terminal_list", {}]);
  holds(turn.news, `${id} (echo up-`);
  lacks(turn.news, "main (");
});
