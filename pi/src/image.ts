// Images from the workspace, within what a provider takes.

import { formatDimensionNote, resizeImage } from "@earendil-works/pi-coding-agent";
import type { Reply } from "./protocol.ts";

const MAX_BASE64 = 5_000_000;

/**
 * Pi scales a tool's images too, but keeps one that it cannot scale, and a provider would then refuse
 * the rest of the conversation.
 */
export async function imageContent({ base64, mime_type }: NonNullable<Reply["image"]>) {
  const block = (data: string, mimeType: string) => ({ type: "image" as const, data, mimeType });
  if (base64.length <= MAX_BASE64) return [block(base64, mime_type)];
  const scaled = await resizeImage(Buffer.from(base64, "base64"), mime_type);
  if (!scaled) throw new Error("The image is too large for a model, and could not be scaled down.");
  const text = formatDimensionNote(scaled);
  return [block(scaled.data, scaled.mimeType), ...(text ? [{ type: "text" as const, text }] : [])];
}
