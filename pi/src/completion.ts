// The editor's completion of paths, prompts and skills, from the workspace.

import { posix } from "node:path";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type AutocompleteItem, fuzzyFilter } from "@earendil-works/pi-tui";
import type { Project } from "./project.ts";
import type { Bytes, FolderEntry } from "./protocol.ts";
import type { Session } from "./session.ts";
import { decode, printable } from "./text.ts";

const MAX_ITEMS = 30;
const MAX_LISTED = 2000;
/** A shorter name matches too much to be worth a search of the whole tree. */
const MIN_SEARCHED = 2;
const SEARCH_SECS = 1;

export function completion(pi: ExtensionAPI, session: Session, project: Project): void {
  pi.on("session_start", (_, { ui }) => {
    ui.addAutocompleteProvider((own) => ({
      triggerCharacters: own.triggerCharacters,
      applyCompletion: (...given) => own.applyCompletion(...given),
      shouldTriggerFileCompletion: (...given) =>
        own.shouldTriggerFileCompletion?.(...given) ?? true,
      async getSuggestions(lines, row, column, options) {
        const before = (lines[row] ?? "").slice(0, column);
        const word = /(?:@?"[^"]*|[^\s"]*)$/.exec(before)?.[0] ?? "";
        const isCommand = before.startsWith("/") && !word.startsWith("@") && !options.force;
        if (isCommand) {
          const local = await own.getSuggestions(lines, row, column, options);
          if (word !== before) return local;
          const items = [...(local?.items ?? []), ...(await commands(project, word.slice(1)))];
          const unique = [...new Map(items.toReversed().map((it) => [it.value, it])).values()];
          return unique.length ? { items: unique.toReversed(), prefix: word } : null;
        }
        if (!word.startsWith("@") && !word.includes("/") && !options.force) return null;
        const items = await paths(session, word, options.signal);
        return items.length ? { items, prefix: word } : null;
      },
    }));
  });
}

async function commands(project: Project, typed: string): Promise<AutocompleteItem[]> {
  const { prompts, skills } = await project.current();
  const all = [...prompts, ...skills.map((it) => ({ ...it, name: `skill:${it.name}` }))];
  const matching = fuzzyFilter(all, typed, ({ name }) => name);
  return matching.map(({ name, description }) => ({ value: name, label: name, description }));
}

async function paths(session: Session, word: string, signal: AbortSignal) {
  const where = session.sight.status?.active;
  if (!where) return [];
  const mark = word.startsWith("@") ? "@" : "";
  const typed = word.replace(/^@?"?/, "");
  const folder = typed.slice(0, typed.lastIndexOf("/") + 1);
  const name = typed.slice(folder.length);
  const list = <Item>(method: string, params: object) =>
    session.list<Item>(method, where, { path: folder || ".", ...params }, signal).catch(() => []);

  const searches = mark && name.length >= MIN_SEARCHED && /^[\p{L}\p{N}._ -]+$/u.test(name);
  const [near, far] = await Promise.all([
    list<FolderEntry>("ls", { limit: MAX_LISTED }),
    searches
      ? list<Bytes>("find", { glob: `*${name}*`, limit: MAX_ITEMS, timeout_secs: SEARCH_SECS })
      : [],
  ]);
  const names = near.map((it) => decode(it.name) + (it.type === "directory" ? "/" : ""));
  const matching = mark
    ? fuzzyFilter(names, name, String)
    : names.filter((it) => it.startsWith(name));
  const deeper = far.map(decode).filter((path) => path.slice(0, -1).includes("/"));
  return [...matching, ...deeper]
    .filter((path) => printable(path) === path)
    .slice(0, MAX_ITEMS)
    .map((path) => ({
      value: mark + (/\s/.test(folder + path) ? `"${folder}${path}"` : folder + path),
      label: posix.basename(path) + (path.endsWith("/") ? "/" : ""),
      description: folder + path,
    }));
}
