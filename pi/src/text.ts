// Text from a remote host, made fit for a screen.

import { stripVTControlCharacters } from "node:util";
import type { Bytes } from "./protocol.ts";

const ACTIVE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches an escape sequence.
const STYLE = /(\x1b\[[\d;:]*m)/;

export function decode(bytes: Bytes): string {
  return typeof bytes === "string" ? bytes : Buffer.from(bytes).toString();
}

/** One line, with whatever a terminal would act on spelled out. */
export function printable(bytes: Bytes): string {
  return decode(bytes).replace(ACTIVE, (character) => {
    if (character === "\t") return "  ";
    if (character === "\n") return "\\n";
    return `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
  });
}

/** As `printable`, but colours and styles stay. */
export function printableStyled(row: string): string {
  return row
    .split(STYLE)
    .map((part, index) => (index % 2 ? part : printable(part)))
    .join("");
}

/** As `printable`, but line breaks and tabs stay. */
export function printableLines(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(/[^\n\t]+/g, (run) => printable(run));
}

/** A program's output as lines, without its colours and what it has overwritten. */
export function plainLines(output: string): string[] {
  const lines = stripVTControlCharacters(output).trimEnd().split(/\r*\n/);
  return lines.map((line) => printable(line.slice(line.lastIndexOf("\r") + 1)));
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
