// The local files that Pi itself points a model at: its docs, the user's skills, pasted images.
//
// A bare path is always in the workspace, so the model is given these as file:/// URLs. It may read
// them unasked. Any other such URL goes to the daemon, which asks.

import { realpath } from "node:fs/promises";
import { basename, dirname, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

export class LocalFiles {
  readonly #offered = new Set<string>();

  /** Makes a file or folder readable, and returns its URL. */
  offer(path: string): string {
    this.#offered.add(path);
    return pathToFileURL(path).href;
  }

  /** A skill with a folder of its own may refer to the other files there. */
  offerSkill(path: string): { filePath: string; baseDir: string } {
    if (basename(path) === "SKILL.md") this.offer(dirname(path));
    return { filePath: this.offer(path), baseDir: pathToFileURL(dirname(path)).href };
  }

  /** The file that `url` names, if it is within what was offered, also once links are followed. */
  async resolve(url: string): Promise<string | undefined> {
    if (!url.startsWith("file:///")) return undefined;
    try {
      const path = await realpath(fileURLToPath(url));
      const roots = await Promise.all([...this.#offered].map((it) => realpath(it).catch(() => it)));
      return roots.some((root) => `${path}${sep}`.startsWith(`${root}${sep}`)) ? path : undefined;
    } catch {
      return undefined;
    }
  }
}
