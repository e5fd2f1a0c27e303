// Editing a script in Pi's editor, which prints control characters raw and turns tabs into spaces.

import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";

/** With the opening bracket, so that text which looks like a code is not taken for one. */
const FRAGILE = /(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069⟨]/gu;
const CODE = /⟨([0-9a-f]{2,4})⟩/gi;

/** Such characters are shown as `⟨09⟩`, and come back as they were. */
export async function editScript(ui: ExtensionUIContext, title: string, script: string) {
  const shown = script.replace(
    FRAGILE,
    (character) => `⟨${character.charCodeAt(0).toString(16).padStart(2, "0")}⟩`,
  );
  const legend = shown === script ? "" : " (⟨09⟩ is a tab, and so on by hexadecimal code)";
  const edited = await ui.editor(title + legend, shown);
  // The editor trims, which would change a script that ends in an escaped blank.
  if (edited === shown.trim()) return script;
  return edited?.replace(CODE, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));
}
