// The workspace's AGENTS.md files, skills and prompts, from the places where Pi looks for them.
//
// They are only ever text in memory. Pi's own directory stays local, since Pi would run the
// extensions that it found under a remote one.

import { posix } from "node:path";
import { type ExtensionAPI, parseFrontmatter } from "@earendil-works/pi-coding-agent";
import { watch } from "./feature.ts";
import type { FolderEntry, Workspace } from "./protocol.ts";
import { pinnedTo, type Session } from "./session.ts";
import { decode, printable } from "./text.ts";

/** The first of these in a folder counts. */
const INSTRUCTIONS = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];
// A host can serve any amount, at any pace.
const MAX_BYTES = 128 << 10;
const MAX_ENTRIES = 200;
const MAX_FOLDERS = 200;
const PATIENCE_MS = 15_000;

export interface File {
  path: string;
  content: string;
}

/** A skill or a prompt. */
export interface Resource {
  name: string;
  description: string;
  path: string;
  body: string;
  /** Only the person may invoke it. */
  manual: boolean;
}

export interface Resources {
  /** Outermost first. */
  instructions: File[];
  skills: Resource[];
  prompts: Resource[];
}

export class Project {
  readonly #session: Session;
  /** Pi's own directory, if the user has declined its skills and prompts. */
  #distrusted: string | undefined;
  #last: { place: string; resources: Promise<Resources> } | undefined;

  constructor(pi: ExtensionAPI, session: Session) {
    this.#session = session;
    watch(pi, session, "sight", (ctx) => {
      this.#distrusted = ctx.isProjectTrusted() ? undefined : ctx.cwd;
      // Fetched ahead, so that completion has them.
      void this.current();
    });
  }

  current(): Promise<Resources> {
    return this.of(this.#session.sight.status?.active);
  }

  /** Each place is read once, until `forget`. What cannot be read is left out. */
  async of(where: Workspace | undefined): Promise<Resources> {
    if (where?.state !== "ready") return { instructions: [], skills: [], prompts: [] };
    const place = `${where.id} ${where.uri}`;
    if (this.#last?.place !== place) {
      this.#last = { place, resources: new Reader(this.#session, where).all() };
    }
    const resources = await this.#last.resources;
    const declined = where.route.length === 0 && where.cwd === this.#distrusted;
    return declined ? { ...resources, skills: [], prompts: [] } : resources;
  }

  forget(): void {
    this.#last = undefined;
  }
}

class Reader {
  readonly #session: Session;
  readonly #where: Workspace;
  readonly #signal = AbortSignal.timeout(PATIENCE_MS);
  #folders = 0;

  constructor(session: Session, where: Workspace) {
    this.#session = session;
    this.#where = where;
  }

  async all(): Promise<Resources> {
    const cwd = decode(this.#where.cwd);
    const parts = cwd.split("/").filter(Boolean);
    const folders = ["/", ...parts.map((_, index) => `/${parts.slice(0, index + 1).join("/")}`)];
    const shared = folders.toReversed().map((folder) => posix.join(folder, ".agents/skills"));
    const [instructions, skills, prompts] = await Promise.all([
      gather(folders, (folder) => this.#instructions(folder)),
      gather([posix.join(cwd, ".pi/skills"), ...shared], (folder) => this.#skills(folder, true)),
      this.#prompts(posix.join(cwd, ".pi/prompts")),
    ]);
    const nearest = skills.filter((it, at) => skills.findIndex((o) => o.name === it.name) === at);
    return { instructions, skills: nearest, prompts };
  }

  async #instructions(folder: string): Promise<File[]> {
    return (await gather(INSTRUCTIONS, (name) => this.#read(posix.join(folder, name)))).slice(0, 1);
  }

  async #skills(folder: string, top = false): Promise<Resource[]> {
    const entries = await this.#list(folder);
    if (entries.some(({ path }) => posix.basename(path) === "SKILL.md")) {
      const files = await this.#read(posix.join(folder, "SKILL.md"));
      return files.flatMap((file) => skill(file, posix.basename(folder)));
    }
    return gather(entries, async ({ path, type }) => {
      if (!path.endsWith(".md")) return type === "file" ? [] : this.#skills(path);
      const files = top ? await this.#read(path) : [];
      return files.flatMap((file) => skill(file, posix.basename(path, ".md")));
    });
  }

  async #prompts(folder: string): Promise<Resource[]> {
    const entries = (await this.#list(folder)).filter(({ path }) => path.endsWith(".md"));
    const files = await gather(entries, ({ path }) => this.#read(path));
    return files.flatMap((file) =>
      parse(file).map((it) => ({ ...it, name: printable(posix.basename(file.path, ".md")) })),
    );
  }

  async #list(folder: string) {
    if (++this.#folders > MAX_FOLDERS) return [];
    const params = { path: folder, limit: MAX_ENTRIES };
    const listing = this.#session.list<FolderEntry>("ls", this.#where, params, this.#signal);
    return (await listing.catch(() => []))
      .map(({ name, type }) => ({ name: decode(name), type }))
      .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
      .map(({ name, type }) => ({ path: posix.join(folder, name), type }));
  }

  #read(path: string): Promise<File[]> {
    const chunks: Buffer[] = [];
    const params = {
      ...pinnedTo(this.#where),
      path,
      range: { bytes: { skip: 0, count: MAX_BYTES } },
    };
    const options = { onData: (chunk: Buffer) => chunks.push(chunk), signal: this.#signal };
    return this.#session.call("read", params, options).then(
      () => [{ path, content: new TextDecoder().decode(Buffer.concat(chunks)) }],
      () => [],
    );
  }
}

async function gather<From, To>(items: From[], each: (item: From) => Promise<To[]>) {
  return (await Promise.all(items.map(each))).flat();
}

/** Nothing, if its front matter is not YAML. */
export function parse({ path, content }: File): Resource[] {
  try {
    const { frontmatter, body } = parseFrontmatter(content);
    const field = (value: unknown) => (typeof value === "string" ? printable(value.trim()) : "");
    const [name, description] = [field(frontmatter.name), field(frontmatter.description)];
    const manual = frontmatter["disable-model-invocation"] === true;
    return [{ name, description, path, body: body.trim(), manual }];
  } catch {
    return [];
  }
}

/** As in Pi, a file with no description is no skill. */
function skill(file: File, fallbackName: string): Resource[] {
  const described = parse(file).filter(({ description }) => description);
  return described.map((it) => ({ ...it, name: it.name || printable(fallbackName) }));
}
