// The part of the daemon's protocol that this package uses. docs/protocol.md describes it.

export const PROTOCOL = 1;

/** A string, or numbers where the bytes are not UTF-8. */
export type Bytes = string | number[];

export interface Workspace {
  id: number;
  state: "ready" | "unavailable";
  reason: string | null;
  uri: string;
  user: string;
  host: string;
  cwd: Bytes;
  /** Empty on the local machine. */
  route: string[];
}

export interface Status {
  active: Workspace;
  pending: { uri: string; reason: string } | null;
  foreground: Bytes | null;
}

/** A status, and the words in which a model is told of it. */
export interface Sight {
  status: Status | null;
  text: string;
}

/** A tool call that waits for a person. All of its text is safe to print, but for `script`. */
export interface Step {
  id: number;
  tool: string;
  purpose: string | null;
  lines: string[];
  script: string | null;
  risk: "read-only" | "change" | "destructive";
  reason: string;
  uri: string;
  user: string;
  host: string;
  route: string[];
}

export type Decision =
  | { decision: "run"; confirmed: boolean }
  | { decision: "edit"; script: string }
  | { decision: "reject" };

export interface Wake {
  text: string;
  /** False while wake-ups are paused. */
  turn: boolean;
  /** It came while no agent was there, and starts no turn. */
  missed: boolean;
}

export type Notice = { session: number } | { sight: Sight } | { steps: Step[] } | { wake: Wake };

export interface Definition {
  name: string;
  description: string;
  parameters: object;
  nature: "read-only" | "destructive";
}

export interface Reply {
  text: string;
  image: { mime_type: string; base64: string } | null;
  details: { diff?: string } | null;
  failure: string | null;
  place: string | null;
  clearance: "unasked" | "approved" | "edited" | null;
}

export interface Ran {
  text: string;
  exit_code: number | null;
  error: string | null;
  indexes: number[];
}

export interface HistoryEntry {
  index: number;
  command: Bytes;
  uri: string;
  exit_code: number | null;
  started_at: string;
  duration_ms: number | null;
  running: boolean;
}

export interface FolderEntry {
  name: Bytes;
  type: string;
}
