// One connection to the daemon, with any number of calls in progress.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { createConnection, type Socket } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Bytes, PROTOCOL } from "./protocol.ts";
import { decode } from "./text.ts";

export const BINARY = "hopline";
const INSTALL = "cargo install --locked --path crates/hopline";
const MAX_MESSAGE = 64 << 20;

export interface CallOptions<Event> {
  /** Cancels the call, which then fails. */
  signal?: AbortSignal | undefined;
  onData?: (bytes: Buffer) => void;
  onEvent?: (event: Event) => void;
}

interface InProgress extends CallOptions<never> {
  resolve(result: never): void;
  reject(error: Error): void;
}

interface Line {
  id?: number;
  method?: string;
  params?: { id: number; length: number; event: never };
  result: never;
  error?: { message: string };
}

export class Client {
  readonly #socket: Socket;
  readonly #calls = new Map<number, InProgress>();
  #serial = 0;
  /** The start of a line whose end has not come. */
  #line: Buffer[] = [];
  /** The raw bytes that the last line announced, and that have not come. */
  #raw = { id: 0, length: 0 };

  /** Starts the daemon if need be. A failure says what to run. */
  static async connect(): Promise<Client> {
    const socket = createConnection(await findSocket());
    await once(socket, "connect");
    return new Client(socket);
  }

  private constructor(socket: Socket) {
    this.#socket = socket;
    socket.on("data", (chunk: Buffer) => this.#receive(chunk));
    // Every error is followed by "close".
    socket.on("error", () => {});
    socket.on("close", () => {
      for (const call of this.#calls.values()) call.reject(ended());
    });
  }

  get closed(): boolean {
    return this.#socket.destroyed;
  }

  close(): void {
    this.#socket.destroy();
  }

  call<Result, Event = never>(
    method: string,
    params: object,
    options: CallOptions<Event> = {},
  ): Promise<Result> {
    return this.start<Result, Event>(method, params, options).reply;
  }

  /** As `call`, for a method that takes events. */
  start<Result, Event = never>(method: string, params: object, options: CallOptions<Event>) {
    const id = ++this.#serial;
    const cancel = () => this.#send({ method: "$/cancel", params: { id } });
    const reply = new Promise<Result>((resolve, reject) => {
      options.signal?.throwIfAborted();
      if (this.closed) throw ended();
      this.#calls.set(id, { ...options, resolve, reject });
      options.signal?.addEventListener("abort", cancel);
      this.#send({ id, protocol: PROTOCOL, method, params });
    }).finally(() => {
      this.#calls.delete(id);
      options.signal?.removeEventListener("abort", cancel);
    });
    const send = (event: unknown) => this.#send({ method: "$/event", params: { id, event } });
    return { reply, send };
  }

  #send(message: object): void {
    // The daemon hangs up on half of a surrogate pair, which a model can produce.
    const mend = (_: string, value: unknown) =>
      typeof value === "string" ? value.toWellFormed() : value;
    const line = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", ...message }, mend)}\n`);
    // The daemon would hang up, which ends every call and Pi's own terminal.
    if (line.length > MAX_MESSAGE) throw new Error("a request is at most 64 MiB; nothing was done");
    this.#socket.write(line);
  }

  #receive(chunk: Buffer): void {
    let rest = chunk;
    while (rest.length > 0) {
      if (this.#raw.length > 0) {
        const bytes = rest.subarray(0, this.#raw.length);
        this.#raw.length -= bytes.length;
        rest = rest.subarray(bytes.length);
        this.#calls.get(this.#raw.id)?.onData?.(bytes);
        continue;
      }
      const end = rest.indexOf("\n");
      this.#line.push(end < 0 ? rest : rest.subarray(0, end));
      if (end < 0) return;
      rest = rest.subarray(end + 1);
      this.#dispatch(JSON.parse(Buffer.concat(this.#line.splice(0)).toString()));
    }
  }

  #dispatch({ id, method, params, result, error }: Line): void {
    const call = this.#calls.get(id ?? params?.id ?? 0);
    if (params && method === "$/data") this.#raw = params;
    else if (params) call?.onEvent?.(params.event);
    else if (error) call?.reject(new Error(error.message));
    else call?.resolve(result);
  }
}

function ended(): Error {
  return new Error("Hopline's daemon has ended; the user can run /hopline reconnect");
}

async function findSocket(): Promise<string> {
  const started = promisify(execFile)(BINARY, ["server", "start", "--json"]);
  const { stdout } = await started.catch((error) => {
    if (error.code === "ENOENT") {
      throw new Error(
        `The hopline program is not on the PATH. In a checkout of Hopline, run:\n  ${INSTALL}`,
      );
    }
    // Hopline's own failures are JSON too.
    if (error.stdout) return error;
    throw error;
  });
  const daemon: { error?: string; protocol: number; socket: Bytes } = JSON.parse(stdout);
  if (daemon.error) throw new Error(daemon.error);
  if (daemon.protocol === PROTOCOL) return decode(daemon.socket);
  const remedy =
    daemon.protocol > PROTOCOL
      ? `Update the package in ${join(import.meta.dirname, "../..")} with:\n  pi update --extensions`
      : `In a checkout of Hopline, run:\n  ${INSTALL}\nThen, when its terminals can be closed:\n  hopline server stop`;
  throw new Error(
    `Hopline speaks protocol ${daemon.protocol}, and this package ${PROTOCOL}. ${remedy}`,
  );
}
