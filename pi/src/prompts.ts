// `/NAME` and `/skill:NAME` from the workspace. Pi expands only what it finds on the local disk.

import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { LocalFiles } from "./local.ts";
import { type Project, parse, type Resource } from "./project.ts";
import { printableLines } from "./text.ts";

const PLACEHOLDER =
  /\$(?:(\d+|@|ARGUMENTS)|\{(\d+|@|ARGUMENTS):-([^}]*)\}|\{@:(\d+)(?::(\d+))?\})/g;

export function prompts(pi: ExtensionAPI, project: Project, local: LocalFiles): void {
  const expand = async (text: string) => {
    const [, name, rest = ""] = /^\/(\S+)\s*(.*)$/s.exec(text) ?? [];
    if (!name) return text;
    const own = pi.getCommands().find((it) => it.name === name);
    // A host cannot take over a command that is the user's own.
    if (!own || own.sourceInfo.scope === "project") {
      project.forget();
      const { skills, prompts } = await project.current();
      const skill = skills.find((it) => `skill:${it.name}` === name);
      const prompt = prompts.find((it) => it.name === name);
      if (skill) return printableLines(invoke(skill, rest));
      if (prompt) return printableLines(fill(prompt.body, rest));
    }
    if (own?.source !== "skill") return text;
    // Pi would name it by a bare path, which is in the workspace.
    const path = local.offerSkill(own.sourceInfo.path).filePath;
    const [skill] = parse({ path, content: await readFile(own.sourceInfo.path, "utf8") });
    return skill ? invoke({ ...skill, name: name.slice("skill:".length) }, rest) : text;
  };

  pi.on("input", async ({ text }) => {
    // Pi saves a pasted image in a local file, and puts its path in the editor.
    const pasted = join(tmpdir(), "pi-clipboard-");
    const isPasted = (word: string) =>
      word.startsWith(pasted) && /^[\w-]+\.\w+$/.test(word.slice(pasted.length));
    const named = text.replace(/\S+/g, (word) => (isPasted(word) ? local.offer(word) : word));
    return { action: "transform", text: await expand(named) };
  });
}

/** In the form that Pi draws as a skill. */
function invoke({ name, path, body }: Resource, request: string): string {
  const head = `<skill name="${name}" location="${path}">`;
  const base = `References are relative to ${posix.dirname(path)}.`;
  return `${head}\n${base}\n\n${body}\n</skill>\n\n${request}`.trimEnd();
}

/** Fills in `$1`, `$@`, `$ARGUMENTS`, a default after `:-`, and a slice of the arguments. */
export function fill(template: string, typed: string): string {
  const words = [...typed.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g)].map(
    (it) => it[1] ?? it[2] ?? it[0],
  );
  const value = (name: string) => (/\d/.test(name) ? words[Number(name) - 1] : words.join(" "));
  return template.replace(PLACEHOLDER, (_, plain, optional, fallback, from, count) => {
    if (plain ?? optional) return value(plain ?? optional) || (fallback ?? "");
    const tail = words.slice(Math.max(0, Number(from) - 1));
    return tail.slice(0, count ? Number(count) : undefined).join(" ");
  });
}
