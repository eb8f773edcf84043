// The parts of the tools' results that the page reads.

export type Args = Record<string, unknown>;

export interface Sandbox {
  id: string; name: string; state: string; created: string; steps: number;
  project: string | null; command: string | null; labels: Record<string, string>;
  failure?: string; origin?: string; tenant?: string;
}
export interface Change { status: string; path: string }
export interface Finding { path: string; reason: string }
export interface Patch {
  total: number; changed: Change[]; patch?: string; truncated?: boolean;
  notes?: string[]; hooks?: Finding[]; expect?: string; step?: number;
}
export interface Step {
  step: number; time: string; tool: string; command: string; exit_code: number;
  undone: boolean; overlapped: boolean; lost: boolean; total: number; changed: Change[];
}
export interface Job {
  job_id: string; state: string; command: string; created: string; exit_code: number | null; step?: number;
}
export interface Output { stdout?: string; stderr?: string }
export interface Approval extends Partial<Patch>, Output {
  id: string; state: string; kind: string; subject: string; created: string; expires: string;
  why?: string; realm?: string; sandbox?: string; args?: Args; always?: string[]; exit_code?: number;
}
export interface Row {
  seq: number; time: string; tool: string; ok: boolean; sandbox: string | null; args: Args | null;
  caller: { front: string; role: string }; abridged?: unknown;
  result?: Output & { step?: number }; error?: { code: string };
}
export interface Entry { path: string; type: string; size?: number; target?: string }
export type Amounts = Record<"cpus" | "memory" | "pids" | "disk", number>;
export interface Usage { id: string; name: string; running: boolean; usage: Amounts; limits: Partial<Amounts> }
export interface Failure { code: string; message: string; conflicts?: Finding[]; hooks?: Finding[] }
export interface ServerEvent { type: string; sandbox_id?: string; job_id?: string; out?: string; id?: string }

export interface Summary { attempts: number; tasks: number; errors: number; mean_reward: number | null; pass_at: Record<string, number> }
export interface Attempt {
  id: string; task: string; model: string | null; reward: number | null; stop_reason: string; step_count: number;
  usage: { completion_tokens: number }; error: { stage: string; message: string } | null;
}
export interface Message {
  role: string; content: string | null; reasoning_content?: string; tool_call_id?: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
}
export interface Trajectory extends Attempt {
  messages: Message[]; steps: { calls: { changed: Change[] }[] }[];
  verifier?: { exit_code?: number; output?: string; restored?: string[]; doubt?: { path: string; reward: number } };
}

interface Paged { next_offset?: number }

export interface Results {
  approval_approve: unknown;
  approval_deny: unknown;
  approval_list: { approvals: Approval[] } & Paged;
  approval_show: Approval;
  dashboard: { count: number; running: number; usage: Amounts; host?: Partial<Amounts>; sandboxes: Usage[] };
  job_kill: unknown;
  job_list: { jobs: Job[] } & Paged;
  job_output: { data: string; next_offset: number; total_bytes: number };
  ledger_list: { rows: Row[] } & Paged;
  ledger_verify: { rows: number };
  list_files: { entries: Entry[] } & Paged;
  read_file: { content: string; size: number; truncated: boolean };
  resources: Usage;
  rollout_list: { runs: { out: string; started: string }[] };
  rollout_show: { summary?: Summary; trajectories?: Attempt[]; trajectory?: Trajectory } & Paged;
  sandbox_apply: unknown;
  sandbox_diff: Patch;
  sandbox_fork: unknown;
  sandbox_list: { sandboxes: Sandbox[] } & Paged;
  sandbox_log: { steps: Step[]; total: number; origin?: string };
  sandbox_show: Patch;
  sandbox_undo: { notes: string[] };
  provider_list: { providers: { name: string; purpose: string }[] };
  workspace_files: { entries: { name: string; type: string; size?: number; target?: string }[] } & Paged;
  workspace_link: { url: string; expires: string };
  workspace_list: { workspaces: { name: string; size: number | null; saved: string | null }[]; next_after?: string };
}
