// The fleet and a private Hopline, for tests that run on the fleet's laptop.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createConnection } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const CHECKOUT = join(import.meta.dirname, "../../..");
/** How long anything may take. It is long because tests must pass on a loaded machine. */
export const PATIENCE_MS = 60_000;

/** What is told of the things to undo. A test's context is one. */
export interface Scope {
  after(undo: () => unknown): void;
}

/** Polls until `check` does not throw, for states that announce themselves with no event. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  const start = Date.now();
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() - start > PATIENCE_MS) throw error;
    }
    await sleep(Math.min(300, 20 + (Date.now() - start) / 5));
  }
}

export function holds(whole: string, ...parts: string[]): void {
  for (const part of parts) assert.ok(whole.includes(part), `no ${part} in:\n${whole}`);
}

export function lacks(whole: string, ...parts: string[]): void {
  for (const part of parts) assert.ok(!whole.includes(part), `${part} is in:\n${whole}`);
}

/** Runs a script as root on a host, without SSH. docker/door.sh is the other side. */
export async function root(host: string, script: string): Promise<string> {
  const call = mkdtempSync("/shared/call-");
  writeFileSync(join(call, "script"), script);
  writeFileSync(join(call, "stdin"), "");
  const door = createConnection(`/shared/doors/${host}`);
  door.write(`${call}\n`);
  const status = await text(door);
  const [out = "", err] = ["stdout", "stderr"].map((it) => readFileSync(join(call, it), "utf8"));
  rmSync(call, { recursive: true });
  assert.equal(status.trim(), "0", `root@${host}: ${script}\n${err}`);
  return out.trimEnd();
}

/** Makes a folder on a host for one test, and runs a script in it as root. */
export async function folder(scope: Scope, host: string, path: string, script: string) {
  scope.after(() => root(host, `rm -rf ${path}`));
  await root(host, `mkdir ${path}; cd ${path}; ${script}`);
}

/** A user's folders and environment. Whatever was started in it is ended with the scope. */
export class Sandbox {
  readonly path = mkdtempSync("/tmp/test-");
  readonly cwd = join(this.path, "work");
  readonly env: Record<string, string> = {
    ...(process.env as Record<string, string>),
    PATH: [dirname(process.execPath), join(CHECKOUT, "node_modules/.bin"), process.env.PATH].join(
      ":",
    ),
    HOPLINE_HOME: join(this.path, "hopline"),
    PI_CODING_AGENT_DIR: join(this.path, "pi"),
    PI_OFFLINE: "1",
    NODE_COMPILE_CACHE: "/tmp/node-compile-cache",
  };

  constructor(scope: Scope) {
    assert.ok(existsSync("/shared/doors/laptop"), "this runs in the test fleet: use scripts/test");
    mkdirSync(this.cwd);
    const stop = `sandbox=${this.path} binary=hopline; . "$0"`;
    scope.after(() => this.run("sh", "-c", stop, join(CHECKOUT, "tests/harness/src/stop.sh")));
  }

  /** A program's output. It must succeed. */
  async run(program: string, ...words: string[]): Promise<string> {
    const running = promisify(execFile)(program, words, {
      cwd: this.cwd,
      env: this.env,
      maxBuffer: 1 << 26,
    });
    running.child.stdin?.end();
    return (await running).stdout.trimEnd();
  }

  /** Runs each line in the terminal `main`. */
  async walk(...lines: string[]): Promise<void> {
    for (const line of lines) await this.run("hopline", "run", line);
  }

  async killDaemon(): Promise<void> {
    const { pid } = JSON.parse(await this.run("hopline", "server", "status", "--json"));
    process.kill(pid, "SIGKILL");
  }

  /** Adds to Pi's settings. */
  configure(settings: object): void {
    const path = join(this.path, "pi/settings.json");
    const before = JSON.parse(readFileSync(path, "utf8"));
    writeFileSync(path, JSON.stringify({ ...before, ...settings }));
  }

  write(name: string, content: string, mode = 0o644): string {
    const path = join(this.path, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode });
    return path;
  }
}
