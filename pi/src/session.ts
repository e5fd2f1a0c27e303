// Pi's use of one terminal. It outlives conversations, and knows nothing of Pi.

import { EventEmitter } from "node:events";
import type { CallOptions, Client } from "./client.ts";
import type { Definition, Notice, Sight, Step, Wake, Workspace } from "./protocol.ts";
import { messageOf } from "./text.ts";

export interface Events {
  sight: [];
  steps: [];
  wakes: [];
}

export interface Terms {
  terminal: string;
  /** The terminal is started for this session, and ends with it. */
  owned: boolean;
  /** There is a person to ask. */
  asks: boolean;
}

export class Session extends EventEmitter<Events> {
  readonly terminal: string;
  readonly owned: boolean;
  definitions: Definition[] = [];
  /** The status now, which the model may not have seen. */
  sight: Sight = { status: null, text: "There is no workspace." };
  /** The steps that wait for the person, oldest first. */
  steps: Step[] = [];
  /** News that no conversation has taken yet. */
  readonly wakes: Wake[] = [];

  readonly #asks: boolean;
  readonly #connect: () => Promise<Client>;
  readonly #ending = new AbortController();
  #client: Client;
  #id = 0;

  /** `connect` gives the connection, making it again if it was lost. */
  static async open(connect: () => Promise<Client>, terms: Terms): Promise<Session> {
    const session = new Session(await connect(), connect, terms);
    await session.#open();
    return session;
  }

  private constructor(client: Client, connect: () => Promise<Client>, terms: Terms) {
    super();
    this.setMaxListeners(0);
    this.#client = client;
    this.#connect = connect;
    this.#asks = terms.asks;
    this.terminal = terms.terminal;
    this.owned = terms.owned;
  }

  get client(): Client {
    return this.#client;
  }

  /** Opens the session again if the daemon has ended. Only a person's act may lead here. */
  async revive(): Promise<void> {
    if (!this.#client.closed) return;
    this.#client = await this.#connect();
    await this.#open();
  }

  close(): void {
    this.#ending.abort();
  }

  /** Calls a method that takes this session, or its terminal. */
  call<Result, Event = never>(method: string, params: object = {}, options?: CallOptions<Event>) {
    return this.start<Result, Event>(method, params, options).reply;
  }

  start<Result, Event = never>(method: string, params: object, options: CallOptions<Event> = {}) {
    const ours = { session: this.#id, terminal: this.terminal };
    return this.#client.start<Result, Event>(method, { ...ours, ...params }, options);
  }

  /** The results of a method that lists, in one workspace and directory. */
  async list<Item>(method: string, where: Workspace, params: object, signal?: AbortSignal) {
    const items: Item[] = [];
    const onEvent = (page: Item[]) => items.push(...page);
    await this.call(method, { ...pinnedTo(where), ...params }, { onEvent, signal });
    return items;
  }

  /** The status, which the model is about to be shown. Its calls are pinned to it from now on. */
  look(): Promise<Sight> {
    return this.call<Sight>("agent.look").catch(blind);
  }

  async #open(): Promise<void> {
    this.definitions = await this.#client.call("agent.tools", {});
    const opened = Promise.withResolvers<void>();
    const onEvent = (notice: Notice) => {
      if ("session" in notice) this.#id = notice.session;
      if ("steps" in notice) this.#setSteps(notice.steps);
      if ("wake" in notice) {
        this.wakes.push(notice.wake);
        this.emit("wakes");
      }
      if ("sight" in notice) {
        this.#setSight(notice.sight);
        opened.resolve();
      }
    };
    const abilities = { asks: this.#asks, wakes: true, scales_images: true };
    const profile = { name: "pi", private_history: true, ...abilities };
    const params = { ...profile, launch: this.owned ? launch() : null };
    this.call("agent.open", params, { onEvent, signal: this.#ending.signal }).catch((error) => {
      opened.reject(error);
      this.#setSteps([]);
      this.#setSight(blind(error));
    });
    await opened.promise;
  }

  #setSight(sight: Sight): void {
    this.sight = sight;
    this.emit("sight");
  }

  #setSteps(steps: Step[]): void {
    this.steps = steps;
    this.emit("steps");
  }
}

function blind(error: unknown): Sight {
  return { status: null, text: `There is no workspace: ${messageOf(error)}.` };
}

export function pinnedTo({ id, cwd }: Workspace) {
  return { expect: id, cwd };
}

/** How to start a local shell that stands where Pi does. */
export function launch() {
  // Pi marks its children as an agent's, and this shell is the person's.
  const { PI_CODING_AGENT: _pi, AI_AGENT: _agent, ...env } = process.env;
  const bytes = (text = "") => [...Buffer.from(text)];
  return {
    cwd: process.cwd(),
    env: Object.entries(env).map((variable) => variable.map(bytes)),
    umask: process.umask(),
    size: { rows: process.stdout.rows || 24, cols: process.stdout.columns || 120 },
  };
}
