// The real Pi in tmux, with a person at it.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, eventually, holds, lacks, Sandbox, type Scope } from "./fleet.ts";
import { Model, type Turn } from "./model.ts";

export const COLUMNS = 120;

export class Pi {
  readonly sandbox: Sandbox;
  readonly model: Model;

  /** Pi with this package, which is off. `prepare` may add to the sandbox first. */
  static async start(scope: Scope, prepare?: (sandbox: Sandbox) => unknown, rows = 60) {
    const sandbox = new Sandbox(scope);
    const pi = new Pi(sandbox, await Model.start(scope, sandbox));
    sandbox.env.COLORTERM = "truecolor";
    await prepare?.(sandbox);
    const config = sandbox.write(
      "tmux.conf",
      "set -g extended-keys on\nset -g extended-keys-format csi-u\n",
    );
    const size = ["-x", String(COLUMNS), "-y", String(rows)];
    await pi.tmux("-f", config, "new-session", "-d", ...size, ...pi.#command);
    await pi.see("scripted");
    return pi;
  }

  /** Pi joined to the terminal `main`, after that has run these lines. */
  static async at(scope: Scope, lines: string[], prepare?: (sandbox: Sandbox) => unknown) {
    const pi = await Pi.start(scope, async (sandbox) => {
      await prepare?.(sandbox);
      await sandbox.walk(...lines);
    });
    await pi.enter("/hopline attach main", "Ctrl+] main");
    return pi;
  }

  /** An extension in the sandbox's `earlier.ts` is loaded before ours. */
  get #command(): string[] {
    const earlier = [join(this.sandbox.path, "earlier.ts")].filter(existsSync);
    return ["pi", ...[...earlier, CHECKOUT].flatMap((path) => ["--extension", path])];
  }

  private constructor(sandbox: Sandbox, model: Model) {
    this.sandbox = sandbox;
    this.model = model;
    model.witness = () => this.screen();
  }

  tmux(...words: string[]): Promise<string> {
    return this.sandbox.run("tmux", "-S", join(this.sandbox.path, "tmux"), ...words);
  }

  screen(): Promise<string> {
    return this.tmux("capture-pane", "-p");
  }

  /** The screen with its colours. */
  capture(): Promise<string> {
    return this.tmux("capture-pane", "-p", "-e", "-N");
  }

  /** Kills Pi, and starts another. */
  async restart(): Promise<void> {
    await this.tmux("respawn-pane", "-k", ...this.#command);
    await this.seeNo("Ctrl+]");
    await this.see("scripted");
  }

  /** Waits until the screen shows all of these. */
  see(...parts: string[]): Promise<void> {
    return eventually(async () => holds(await this.screen(), ...parts));
  }

  seeNo(...parts: string[]): Promise<void> {
    return eventually(async () => lacks(await this.screen(), ...parts));
  }

  /** Keys by tmux's names for them. */
  press(...keys: string[]): Promise<string> {
    return this.tmux("send-keys", ...keys);
  }

  type(text: string): Promise<string> {
    return this.press("-l", "--", text);
  }

  /** Types a line, presses Enter, and waits for what should follow. */
  async enter(line: string, ...expected: string[]): Promise<void> {
    await this.type(line);
    await this.press("Enter");
    await this.see(...expected);
  }

  /** Sends a message, and gives the request that it leads to. */
  async ask(message: string): Promise<Turn> {
    await this.enter(message);
    return this.model.next();
  }

  /** Has the model answer, and waits until Pi is idle. */
  async finish(turn: Turn, answer: string): Promise<void> {
    turn.say(answer);
    await this.see(answer);
    await this.seeNo("Working");
  }

  /** Picks an option of the approval dialog, once that shows all of `expected` and takes keys. */
  async choose(option: string, ...expected: string[]): Promise<void> {
    const steps = await eventually(async () => {
      const screen = await this.screen();
      holds(screen, ...expected);
      const line = screen.split("\n").find((it) => it.includes("←→ Enter")) ?? "";
      holds(line.replace("←→", ""), "→ ", option);
      return line.replace("→ ", "").trim().split(/ {2,}/).indexOf(option);
    });
    await this.press(...Array(steps).fill("Right"), "Enter");
  }
}
