// The list behind /history. The daemon does the filtering, so all of the history can be found.

import type { KeybindingsManager, Theme } from "@earendil-works/pi-coding-agent";
import {
  type Component,
  Input,
  matchesKey,
  type TUI,
  truncateToWidth,
} from "@earendil-works/pi-tui";
import type { HistoryEntry } from "./protocol.ts";
import type { Session } from "./session.ts";
import { messageOf, plainLines, printable } from "./text.ts";

const ROWS = 8;
const PREVIEW_LINES = 10;

interface Host {
  session: Session;
  tui: TUI;
  theme: Theme;
  keys: KeybindingsManager;
  done(picked: HistoryEntry[] | undefined): void;
}

export class Picker implements Component {
  readonly #host: Host;
  readonly #filter = new Input();
  readonly #selected = new Map<number, HistoryEntry>();
  readonly #previews = new Map<number, string[]>();
  /** Newest first. */
  #entries: HistoryEntry[] = [];
  #notice = "";
  #cursor = 0;
  #expanded = false;
  /** Keys are taken in turn, so that one typed after a filter applies to what that found. */
  #work: Promise<void> = Promise.resolve();

  constructor(host: Host, filter: string) {
    this.#host = host;
    this.#filter.setValue(filter);
    this.#filter.focused = true;
    this.#enqueue(() => this.#search());
  }

  handleInput(key: string): void {
    if (this.#host.keys.matches(key, "tui.select.cancel")) this.#host.done(undefined);
    else this.#enqueue(() => this.#obey(key));
  }

  invalidate(): void {}

  render(width: number): string[] {
    const { theme, keys } = this.#host;
    const top = Math.max(0, Math.min(this.#cursor - ROWS / 2, this.#entries.length - ROWS));
    const rows = this.#entries.slice(top, top + ROWS).map((entry) => this.#row(entry, width));
    const current = this.#entries[this.#cursor];
    const preview = (this.#expanded && current && this.#previews.get(current.index)) || [];
    const expand = keys.getKeys("app.tools.expand").join("/");
    const help = `↑↓ move · Space select · type to filter · ${expand} output · Enter insert · Esc close`;
    const rule = theme.fg("border", "─".repeat(width));
    const inside = [
      `${theme.bold("History")} ${theme.fg("dim", `${this.#selected.size} selected`)}`,
      ...this.#filter.render(Math.max(1, width - 2)),
      ...rows,
      ...(this.#notice ? [theme.fg("warning", this.#notice)] : []),
      ...preview.map((line) => theme.fg("toolOutput", `  │ ${line}`)),
      theme.fg("dim", help),
    ];
    return [rule, ...inside.map((line) => truncateToWidth(` ${line}`, width)), rule];
  }

  #row(entry: HistoryEntry, width: number): string {
    const { theme } = this.#host;
    const { status, duration } = outcome(entry);
    const here = entry === this.#entries[this.#cursor];
    const command = truncateToWidth(printable(entry.command), Math.floor(width * 0.36), "…", true);
    const time = new Date(entry.started_at).toLocaleString("sv").slice(5, 16);
    return [
      `${here ? theme.fg("accent", "→") : " "} ${this.#selected.has(entry.index) ? "[x]" : "[ ]"}`,
      theme.fg("dim", `#${entry.index}`.padStart(5)),
      here ? theme.fg("accent", command) : command,
      theme.fg(entry.exit_code ? "error" : "muted", status.padEnd(9)),
      theme.fg("dim", `${time} ${duration.padStart(7)}`),
      theme.fg("muted", entry.uri),
    ].join(" ");
  }

  #enqueue(step: () => Promise<void>): void {
    this.#work = this.#work
      .then(step)
      .then(() => this.#preview())
      .catch((error) => {
        this.#notice = printable(messageOf(error));
      })
      .then(() => this.#host.tui.requestRender());
  }

  async #obey(key: string): Promise<void> {
    const { keys, done } = this.#host;
    const current = this.#entries[this.#cursor];
    if (keys.matches(key, "tui.select.up")) this.#move(-1);
    else if (keys.matches(key, "tui.select.down")) this.#move(1);
    else if (keys.matches(key, "tui.select.pageUp")) this.#move(-ROWS);
    else if (keys.matches(key, "tui.select.pageDown")) this.#move(ROWS);
    else if (keys.matches(key, "app.tools.expand")) this.#expanded = !this.#expanded;
    else if (matchesKey(key, "space")) {
      if (current && !this.#selected.delete(current.index))
        this.#selected.set(current.index, current);
    } else if (keys.matches(key, "tui.select.confirm")) {
      const picked = [...this.#selected.values()].sort((a, b) => a.index - b.index);
      done(picked.length || !current ? picked : [current]);
    } else {
      const before = this.#filter.getValue();
      this.#filter.handleInput(key);
      if (this.#filter.getValue() !== before) await this.#search();
    }
  }

  #move(by: number): void {
    this.#cursor = Math.max(0, Math.min(this.#cursor + by, this.#entries.length - 1));
  }

  /** Commands of every terminal: the person may have run one before starting Pi. */
  async #search(): Promise<void> {
    const query = { search: this.#filter.getValue() || null };
    const found = await this.#host.session.client.call<HistoryEntry[]>("history.list", query);
    this.#entries = found.reverse();
    this.#cursor = 0;
    this.#notice = found.length ? "" : "No command matches.";
  }

  /** The end of the output, where a failure usually is. */
  async #preview(): Promise<void> {
    const index = this.#entries[this.#cursor]?.index;
    if (!this.#expanded || index === undefined || this.#previews.has(index)) return;
    const page = (offset: number) =>
      this.#host.session.client.call<{ text: string; total_lines: number }>("history.show", {
        index,
        offset,
        limit: PREVIEW_LINES,
      });
    const first = await page(1);
    const skipped = first.total_lines - PREVIEW_LINES;
    const lines = plainLines((skipped > 0 ? await page(skipped + 1) : first).text || "(no output)");
    this.#previews.set(index, skipped > 0 ? [`(${skipped} earlier lines)`, ...lines] : lines);
  }
}

export function outcome({ exit_code, running, duration_ms }: HistoryEntry) {
  const unfinished = running ? "running" : "no status";
  const ms = duration_ms ?? 0;
  const duration = ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;
  return {
    status: exit_code === null ? unfinished : `exit ${exit_code}`,
    duration: duration_ms === null ? "" : duration,
  };
}
