// Hopline for Pi. While it is off, nothing of Pi's is replaced.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { approval } from "./approval.ts";
import { bang } from "./bang.ts";
import { completion } from "./completion.ts";
import { context } from "./context.ts";
import { footer } from "./footer.ts";
import { handover } from "./handover.ts";
import { history } from "./history.ts";
import { live } from "./live.ts";
import { LocalFiles } from "./local.ts";
import { messages } from "./messages.ts";
import { mode } from "./mode.ts";
import { notes } from "./notes.ts";
import { output } from "./output.ts";
import { Project } from "./project.ts";
import { prompts } from "./prompts.ts";
import { suggest } from "./suggest.ts";
import { tools } from "./tools.ts";
import { wakeups } from "./wakeups.ts";

export default function hopline(pi: ExtensionAPI): void {
  const session = mode(pi);
  if (!session) return;
  for (const feature of [footer, approval, handover, bang, history, wakeups]) feature(pi, session);
  for (const feature of [live, suggest, output, notes, messages]) feature(pi, session);
  const local = new LocalFiles();
  const project = new Project(pi, session);
  tools(pi, session, local);
  context(pi, session, project, local);
  prompts(pi, project, local);
  completion(pi, session, project);
}
