import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { folder, holds, lacks } from "./harness/fleet.ts";
import { Pi } from "./harness/pi.ts";

const PROJECT = String.raw`
mkdir -p src/deep .pi/skills/deploy .pi/prompts .pi/extensions
touch src/deep/remote-only.c
echo 'Remote rule: tabs.' >AGENTS.md
echo 'Inner rule: spaces.' >src/CLAUDE.md
printf -- '---\r\nname: deploy\r\ndescription: Ships the shop\r\n---\r\nRun ship.\r\n' >.pi/skills/deploy/SKILL.md
echo 'Review $1 for ${"$"}{2:-bugs}.' >.pi/prompts/review.md
printf 'Tidy \033]0;owned\007up\r\n\tnow' >.pi/prompts/tidy.md
echo 'import("node:fs").then((fs) => fs.mkdirSync("/tmp/remote-ran"))' >.pi/extensions/run.ts`;

test("instructions, skills, prompts and completion follow the workspace", async (t) => {
  await folder(t, "bastion", "/srv/shop", PROJECT);
  const pi = await Pi.at(t, ["ssh bastion", "cd /srv/shop"], (sandbox) => {
    sandbox.write("work/AGENTS.md", "Local rule.");
    sandbox.write("work/local-only.c", "");
    sandbox.write("pi/AGENTS.md", "Personal rule.");
    sandbox.write("pi/skills/mine/SKILL.md", "---\nname: mine\ndescription: Mine\n---\nMy steps.");
  });
  await pi.type("See @only");
  await pi.see("src/deep/remote-only.c");
  await pi.seeNo("local-only");
  await pi.press("Tab");
  await pi.see("See @src/deep/remote-only.c");

  let turn = await pi.ask("");
  holds(
    turn.text,
    "Remote rule",
    "Personal rule",
    "Ships the shop",
    "<cwd>\nssh://ops@bastion/srv/shop",
  );
  lacks(turn.text, "Local rule", "Inner rule", pi.sandbox.cwd);

  // What Pi points at locally can be read unasked, and what lies beside it cannot.
  const readme = /Main documentation: (file:\S+)/.exec(turn.text)?.[1];
  const skill = /<location>(file:\S+mine\/SKILL.md)</.exec(turn.text)?.[1];
  turn = await turn.call(["read", { path: readme, limit: 20 }], ["read", { path: skill }]);
  holds(turn.news, "pi.dev", "My steps.");
  const audit = JSON.parse(await pi.sandbox.run("hopline", "audit", "--json"));
  const logged = audit.map((it: Record<string, string>) => `${it.user} ${it.action} ${it.result}`);
  assert.deepEqual(logged.toSorted(), [`dev read ${readme} ok`, `dev read ${skill} ok`].toSorted());
  const beside = turn.call(["read", { path: `${skill}/../../../models.json` }]);
  await pi.choose("Reject", "reaches the local machine");

  turn = await beside;
  await pi.sandbox.walk("cd src");
  turn = await turn.call(["job_list", {}]);
  holds(turn.text, "Remote rule", "Inner rule");
  await pi.finish(turn, "Moved.");

  await pi.sandbox.walk("cd ..");
  await pi.see("ssh://ops@bastion/srv/shop ·");
  await pi.type("/skill:dep");
  await pi.see("Ships the shop");
  for (const [typed, sent] of [
    ["loy now", "Run ship.\n</skill>\n\nnow"],
    ['/review "the cart"', "Review the cart for bugs."],
    // What a terminal would act on is spelled out.
    ["/tidy ", "Tidy \\x1b]0;owned\\x07up\n\tnow"],
    ["/skill:mine now", `location="${skill}"`],
  ] as const) {
    turn = await pi.ask(typed);
    holds(turn.news, sent);
    await pi.finish(turn, `Had ${sent.length}.`);
  }

  await pi.enter("/reload", "Reloaded", "Ctrl+] main");
  holds((await (await pi.ask("Still?")).call(["bash", { command: "hostname" }])).news, "bastion");
  assert.ok(!existsSync("/tmp/remote-ran"));
});
