// A model that the test plays: a loopback server, which Pi's own OpenAI provider talks to.

import { EventEmitter, on, once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { PATIENCE_MS, type Sandbox, type Scope } from "./fleet.ts";

export type Call = [tool: string, input: object];

interface Body {
  messages: { role: string; content: string | { text?: string }[] | null }[];
  tools?: { function: { name: string } }[];
}

/** One request of Pi's, which waits until it is answered. */
export class Turn {
  readonly body: Body;
  readonly #response: ServerResponse;
  readonly #model: Model;

  constructor(body: Body, response: ServerResponse, model: Model) {
    this.body = body;
    this.#response = response;
    this.#model = model;
  }

  /** All that the model is shown. */
  get text(): string {
    return this.body.messages.map(textOf).join("\n");
  }

  /** The messages since the model last spoke. */
  get news(): string {
    return this.#since().map(textOf).join("\n");
  }

  /** The results of the last calls, in order. */
  get results(): string[] {
    return this.#since()
      .filter(({ role }) => role === "tool")
      .map(textOf);
  }

  say(content: string): void {
    this.#answer({ content }, "stop");
  }

  /** Calls tools side by side, and gives the request that follows. */
  call(...calls: Call[]): Promise<Turn> {
    const tool_calls = calls.map(([name, input], index) => ({
      index,
      id: `call_${this.body.messages.length}_${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    }));
    this.#answer({ tool_calls }, "tool_calls");
    return this.#model.next();
  }

  #since() {
    const { messages } = this.body;
    return messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  }

  #answer(delta: object, finish_reason: string): void {
    const chunk = JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] });
    this.#response.writeHead(200, { "content-type": "text/event-stream" });
    this.#response.end(`data: ${chunk}\n\ndata: [DONE]\n\n`);
  }
}

function textOf({ content }: Body["messages"][number]): string {
  return Array.isArray(content) ? content.map(({ text }) => text).join("\n") : (content ?? "");
}

export class Model {
  /** Says what was going on, when no request comes. */
  witness = async () => "";
  readonly #arrivals = new EventEmitter();
  readonly #turns = on(this.#arrivals, "turn");

  /** Starts the server, and makes it the default model of the sandbox's Pi. */
  static async start(scope: Scope, sandbox: Sandbox): Promise<Model> {
    const model = new Model();
    const server = createServer(async (request, response) => {
      model.#arrivals.emit("turn", new Turn((await json(request)) as Body, response, model));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    scope.after(() => server.close().closeAllConnections());
    const scripted = {
      baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      api: "openai-completions",
      apiKey: "none",
      models: [{ id: "scripted", input: ["text", "image"], contextWindow: 1_000_000 }],
    };
    sandbox.write("pi/models.json", JSON.stringify({ providers: { scripted } }));
    const settings = {
      defaultProvider: "scripted",
      defaultModel: "scripted",
      quietStartup: true,
      theme: "dark",
    };
    sandbox.write("pi/settings.json", JSON.stringify(settings));
    return model;
  }

  async next(): Promise<Turn> {
    const late = once(AbortSignal.timeout(PATIENCE_MS), "abort").then(() => undefined);
    const arrived = await Promise.race([this.#turns.next(), late]);
    if (!arrived) throw new Error(`the model was never asked:\n${await this.witness()}`);
    return arrived.value[0];
  }
}
