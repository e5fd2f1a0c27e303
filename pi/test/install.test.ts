import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { cpSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { CHECKOUT, eventually, holds, Sandbox } from "./harness/fleet.ts";
import { Model } from "./harness/model.ts";
import { Pi } from "./harness/pi.ts";

/** What a clone has of the package: no dependencies. */
function copy(sandbox: Sandbox): string {
  const path = join(sandbox.path, "me/hopline");
  for (const name of ["package.json", "package-lock.json", ".npmrc", "pi/src"]) {
    cpSync(join(CHECKOUT, name), join(path, name), { recursive: true });
  }
  return path;
}

const SOURCES: Record<string, (sandbox: Sandbox) => Promise<string>> = {
  "a folder": async (sandbox) => copy(sandbox),
  async "a tarball"(sandbox) {
    const name = await sandbox.run("npm", "pack", "--silent", copy(sandbox));
    return `npm:hopline-pi@file:${join(sandbox.cwd, name)}`;
  },
  async "a git URL"(sandbox) {
    const commit =
      "git init -q && git add . && git -c user.name=dev -c user.email=dev@laptop commit -qm all";
    await sandbox.run("sh", "-c", `cd ${copy(sandbox)} && ${commit}`);
    const serve = ["daemon", "--listen=127.0.0.1", "--export-all", `--base-path=${sandbox.path}`];
    spawn("git", serve, { env: sandbox.env, stdio: "ignore" }).unref();
    const url = "git://localhost/me/hopline";
    await eventually(() => sandbox.run("git", "ls-remote", url));
    return `git:${url}`;
  },
};

for (const [name, prepare] of Object.entries(SOURCES)) {
  test(`the package installs from ${name}, and works with nobody at the keyboard`, async (t) => {
    const sandbox = new Sandbox(t);
    Object.assign(sandbox.env, {
      npm_config_offline: "true",
      npm_config_cache: sandbox.path,
      npm_config_update_notifier: "false",
    });
    const model = await Model.start(t, sandbox);
    await sandbox.run("pi", "install", await prepare(sandbox));
    await sandbox.walk("ssh bastion");

    const printed = sandbox.run("pi", "--print", "/hopline attach main", "Go");
    const turn = await (await model.next()).call(
      ["bash", { command: "hostname" }],
      ["bash", { command: "rm -r /tmp/absent" }],
    );
    holds(turn.news, "bastion", "nobody to ask");
    turn.say("Done.");
    assert.equal(await printed, "Done.");
  });
}

test("a missing or mismatched binary is met with what to run", async (t) => {
  const pi = await Pi.start(t, ({ env, path }) => {
    env.PATH = [
      join(path, "bin"),
      dirname(process.execPath),
      join(CHECKOUT, "node_modules/.bin"),
      "/usr/bin",
    ].join(":");
  });
  await pi.enter("/hopline", "not on the PATH", "cargo install --locked --path crates/hopline");
  for (const [protocol, remedy] of [
    [0, "hopline server stop"],
    [99, "pi update"],
  ] as const) {
    pi.sandbox.write("bin/hopline", `#!/bin/sh\necho '{"protocol": ${protocol}}'`, 0o755);
    await pi.enter("/hopline", `speaks protocol ${protocol}`, remedy);
  }
  await pi.seeNo("Ctrl+]");
});

test("a conversation that was held through Hopline cannot act locally when resumed", async (t) => {
  const sandbox = new Sandbox(t);
  const model = await Model.start(t, sandbox);
  await sandbox.walk("ssh bastion");
  const hostname = async (...words: string[]) => {
    const printed = sandbox.run("pi", "--extension", CHECKOUT, "--print", ...words, "Go");
    const turn = await (await model.next()).call(["bash", { command: "hostname" }]);
    turn.say("Done.");
    await printed;
    return turn.results.join();
  };
  holds(await hostname("/hopline attach main"), "bastion");
  holds(await hostname("--continue"), "Hopline, which is off");
  holds(await hostname("--continue", "/hopline attach main"), "bastion");
});
