// Screens that tmux captured, one above the other, as an SVG: the picture in the docs.

const [CELL, ROW, PAD] = [8.4, 18, 14];
const [INK, PAPER] = ["#d8dae0", "#16181d"];
const PALETTE = [PAPER, "#e06c75", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2", INK];
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches escape sequences.
const TOKEN = /\x1b\[([\d;]*)m|\x1b\][^\x1b]*\x1b\\|([^\x1b]+)/g;

interface Pen {
  ink?: string;
  paper?: string;
  bold?: boolean;
}

function restyle(pen: Pen, codes: number[]): Pen {
  const [code, ...rest] = codes;
  if (code === undefined) return pen;
  if (code === 38 || code === 48) {
    const colour = `rgb(${rest.slice(1, 4)})`;
    return restyle({ ...pen, [code === 38 ? "ink" : "paper"]: colour }, rest.slice(4));
  }
  if (code === 1 || code === 22) return restyle({ ...pen, bold: code === 1 }, rest);
  if (code >= 30 && code <= 39) return restyle({ ...pen, ink: PALETTE[code - 30] }, rest);
  if (code >= 40 && code <= 49) return restyle({ ...pen, paper: PALETTE[code - 40] }, rest);
  return restyle(code === 0 ? {} : pen, rest);
}

function run(text: string, { ink = INK, paper, bold }: Pen, column: number, y: number): string {
  const at = (cells: number) => (PAD + (column + cells) * CELL).toFixed(1);
  const span = (part: string) => ([...part].length * CELL).toFixed(1);
  const back = `<rect x="${at(0)}" y="${y}" width="${span(text)}" height="${ROW}" fill="${paper}" shape-rendering="crispEdges"/>`;
  const style = `fill="${ink}"${bold ? ' font-weight="bold"' : ""}`;
  // Viewers differ over runs of spaces, so each phrase is placed by itself.
  const phrases = [...text.matchAll(/\S+(?: \S+)*/g)].map(({ 0: phrase, index }) => {
    const safe = phrase.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    return `<text x="${at(index)}" y="${y + 13}" textLength="${span(phrase)}" ${style}>${safe}</text>`;
  });
  return (paper ? back : "") + phrases.join("");
}

export function draw(screens: string[], columns: number): string {
  const width = columns * CELL + 2 * PAD;
  const parts: string[] = [];
  let top = 0;
  for (const screen of screens) {
    const lines = screen.split("\n");
    const height = lines.length * ROW + 2 * PAD;
    parts.push(`<rect y="${top}" width="${width}" height="${height}" rx="8" fill="${PAPER}"/>`);
    let pen: Pen = {};
    for (const [row, line] of lines.entries()) {
      let column = 0;
      for (const [, codes, text = ""] of line.matchAll(TOKEN)) {
        if (codes !== undefined) pen = restyle(pen, codes.split(";").map(Number));
        if (text) parts.push(run(text, pen, column, top + PAD + row * ROW));
        column += [...text].length;
      }
    }
    top += height + PAD;
  }
  const font = `font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"`;
  const head = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${top - PAD}" ${font}>`;
  return `${[head, ...parts.filter(Boolean), "</svg>"].join("\n")}\n`;
}
