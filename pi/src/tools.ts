// The daemon's tools, as Pi's. Those that Pi has too take the place of its own.

import { pathToFileURL } from "node:url";
import {
  createBashToolDefinition,
  createEditToolDefinition,
  createFindToolDefinition,
  createGrepToolDefinition,
  createLsToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { imageContent } from "./image.ts";
import type { LocalFiles } from "./local.ts";
import { follow } from "./progress.ts";
import type { Definition, Reply } from "./protocol.ts";
import { type Details, numberDiff, renderers } from "./rendering.ts";
import type { Session } from "./session.ts";

/** Here the person moves the workspace, and each request shows it to the model. */
const HIDDEN = ["acknowledge", "run", "status"];
const BUILT_IN = [
  createBashToolDefinition,
  createEditToolDefinition,
  createFindToolDefinition,
  createGrepToolDefinition,
  createLsToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
];

export function tools(pi: ExtensionAPI, session: Session, local: LocalFiles): void {
  const builtIn = BUILT_IN.map((create) => create(process.cwd()) as unknown as ToolDefinition);
  for (const definition of session.definitions) {
    if (HIDDEN.includes(definition.name)) continue;
    const base = builtIn.find(({ name }) => name === definition.name);
    pi.registerTool(adapt(definition, base, session, local));
  }
  // Pi keeps the first tool of a name, and another extension's would act on this machine.
  pi.on("tool_call", ({ toolName }) => {
    const ours = session.definitions.find(({ name }) => name === toolName);
    if (!ours || HIDDEN.includes(toolName)) return undefined;
    const used = pi.getAllTools().find(({ name }) => name === toolName);
    if (used?.description === ours.description) return undefined;
    const reason = `${used?.sourceInfo.path} replaces Hopline's ${toolName}. The user must disable it, or load Hopline first.`;
    return { block: true, reason };
  });
}

function adapt(
  { name, description, parameters, nature }: Definition,
  base: ToolDefinition | undefined,
  session: Session,
  local: LocalFiles,
): ToolDefinition {
  return {
    name,
    label: name,
    description,
    parameters,
    annotations: { readOnlyHint: nature === "read-only", destructiveHint: nature !== "read-only" },
    promptSnippet: base?.promptSnippet ?? description.split(/[.:] /)[0],
    // Those of bash are about variables that only a local command is given.
    promptGuidelines: name === "bash" ? undefined : base?.promptGuidelines,
    prepareArguments: base?.prepareArguments,
    ...renderers(base),
    async execute(tag, given, signal, onUpdate, ctx) {
      const input: Record<string, unknown> = { ...(given as object) };
      if (base && typeof input.path === "string") {
        // As in Pi, a path may keep the @ with which the person mentioned it.
        input.path = input.path.replace(/^@/, "");
        const path = name === "read" && (await local.resolve(String(input.path)));
        if (path) {
          const reading = base.execute(tag, { ...input, path }, signal, onUpdate, ctx);
          return readLocally(session, pathToFileURL(path).href, reading);
        }
      }
      const live = follow((text) => onUpdate?.({ content: [{ type: "text", text }], details: {} }));
      const params = { tool: name, arguments: input, tag };
      const reply = session.call<Reply>("agent.call", params, { signal, onData: live.push });
      return result(await reply.finally(live.stop));
    },
  };
}

/** The model is given what Pi has read only once that is in the audit log. */
async function readLocally(
  session: Session,
  url: string,
  reading: ReturnType<ToolDefinition["execute"]>,
) {
  const [{ status }] = await Promise.allSettled([reading]);
  await session.call("agent.read_locally", { url, failed: status === "rejected" });
  const read = await reading;
  const marks: Details = { place: "on this machine", clearance: "unasked" };
  return { ...read, details: { ...(read.details as object), ...marks } };
}

async function result({ text, image, details, failure, place, clearance }: Reply) {
  const diff = details?.diff ? numberDiff(details.diff) : undefined;
  return {
    content: [{ type: "text" as const, text }, ...(image ? await imageContent(image) : [])],
    details: { place, clearance, diff } satisfies Details,
    isError: failure !== null,
  };
}
