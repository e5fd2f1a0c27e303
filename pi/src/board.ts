// The live terminals above the editor. The daemon sends their screens when they change.

import type { ExtensionAPI, ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { truncateToWidth } from "@earendil-works/pi-tui";
import { spareRows } from "./dialog.ts";
import { watch } from "./feature.ts";
import type { Session } from "./session.ts";
import { printableStyled } from "./text.ts";

const WIDGET = "hopline-live";
const MAX_OTHERS = 3;
/** The most of Pi's height that a terminal's rows may take. */
const SHARE = 1 / 4;

export interface View {
  id: string;
  label: string;
  uri: string;
  /** It was started as a live terminal, and is not one of the person's own. */
  owned: boolean;
  rows: string[];
  /** How many of the rows are not below the cursor. */
  to_cursor: number;
  taken_over: boolean;
  ended: boolean;
  exit_code: number | null;
}

export class Board {
  /** Oldest first. */
  running: View[] = [];
  /** Pi's own terminal ends with Pi, and takes its hops with it. */
  readonly #hopsEnd: boolean;
  readonly #hidden = new Set<string>();
  /** The one that the person picked, until a newer one starts. */
  #picked: string | undefined;
  /** Those whose end is no news. Nothing is known before the first views. */
  #ended: Set<string> | undefined;

  constructor(pi: ExtensionAPI, session: Session) {
    this.#hopsEnd = session.owned;
    let watching: AbortController | undefined;
    // A session that is opened again starts with a sight.
    watch(pi, session, "sight", (ctx) => {
      if (watching) return;
      watching = new AbortController();
      const { signal } = watching;
      const onEvent = (views: View[]) => signal.aborted || this.#update(ctx, views);
      session.call("live.watch", { styled: true }, { onEvent, signal }).catch(() => {
        watching = undefined;
        onEvent([]);
      });
    });
    pi.on("session_shutdown", () => watching?.abort());
  }

  /** The one whose screen is shown. */
  get front(): View | undefined {
    const shown = this.running.filter(({ id }) => !this.#hidden.has(id));
    return shown.find(({ id }) => id === this.#picked) ?? shown.at(-1);
  }

  show(ctx: ExtensionContext, id: string): void {
    this.#hidden.delete(id);
    this.#picked = id;
    this.#draw(ctx);
  }

  hide(ctx: ExtensionContext, id: string): void {
    this.#hidden.add(id);
    this.#draw(ctx);
  }

  #update(ctx: ExtensionContext, views: View[]): void {
    const isIn = (list: View[], { id }: View) => list.some((it) => it.id === id);
    const ended = views.filter((view) => view.ended);
    const closed = this.running.filter((view) => view.owned && !isIn(views, view));
    const news = [...closed, ...ended.filter(({ id }) => this.#ended?.has(id) === false)];
    if (news.length) ctx.ui.notify(news.map(ending).join("\n"));
    this.#ended = new Set(ended.map(({ id }) => id));

    const running = views.filter((view) => !view.ended);
    if (running.some((view) => !isIn(this.running, view))) this.#picked = undefined;
    this.running = running;
    this.#draw(ctx);
  }

  #draw({ ui }: ExtensionContext): void {
    const { front } = this;
    const others = this.running.filter((view) => view !== front && !this.#hidden.has(view.id));
    const detached = this.running.filter(({ id }) => this.#hidden.has(id)).length;
    ui.setStatus(WIDGET, detached ? ui.theme.fg("dim", `· ${detached} detached`) : undefined);
    if (!front) return void ui.setWidget(WIDGET, undefined);
    const fate =
      this.#hopsEnd && front.owned && front.uri.startsWith("ssh:") ? " · ends with Pi" : "";
    ui.setWidget(WIDGET, (tui, theme) => ({
      render(width) {
        const more = others.length - MAX_OTHERS;
        const above = [
          ...(more > 0 ? [theme.fg("dim", `  and ${more} more: Alt+A`)] : []),
          ...others.slice(-MAX_OTHERS).map((view) => `  ${heading(view, theme)}`),
          `${theme.fg("dim", "╭")} ${heading(front, theme)}`,
        ];
        const spare = spareRows(tui, width) - above.length - 1;
        const height = Math.min(Math.ceil(tui.terminal.rows * SHARE), spare);
        if (height < 1) return [];
        const first = Math.max(0, front.to_cursor - height);
        const rows = front.rows.slice(first, first + height);
        const keys = `Alt+O focus, until Ctrl+]${front.taken_over ? " · Alt+H hand back" : ""} · Alt+X detach`;
        return [
          ...above,
          ...rows.map((row) => `${theme.fg("dim", "│")} ${printableStyled(row)}`),
          theme.fg("dim", `╰ ${keys}${front.owned ? " · Alt+K kill" : ""}${fate}`),
        ].map((line) => truncateToWidth(line, width));
      },
      invalidate() {},
    }));
  }
}

function heading({ id, uri, label, taken_over }: View, theme: Theme): string {
  const turn = taken_over && theme.fg("warning", "you have taken over");
  return [theme.fg("accent", id), turn, uri, theme.fg("dim", label)].filter(Boolean).join(" · ");
}

function ending({ id, label, exit_code }: View): string {
  const how = exit_code === null ? "closed" : `exit ${exit_code}`;
  return `${id} has ended (${how}): ${label}`;
}
