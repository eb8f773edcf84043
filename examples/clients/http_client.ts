// FORKPEN_URL=http://127.0.0.1:7375 FORKPEN_TOKEN=$(forkpen token create) node http_client.ts

type Envelope<Result> = { ok: true; result: Result } | { ok: false; error: { message: string } };
type Output = { data: string; next_offset: number; eof: boolean };
type Change = { status: "A" | "M" | "D"; path: string };

async function call<Result>(tool: string, args: object = {}): Promise<Result> {
  const response = await fetch(`${process.env.FORKPEN_URL}/v1/tools/${tool}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.FORKPEN_TOKEN}` },
    body: JSON.stringify(args),
  });
  const envelope = (await response.json()) as Envelope<Result>;
  if (!envelope.ok) throw new Error(envelope.error.message);
  return envelope.result;
}

const { id: sandbox } = await call<{ id: string }>("sandbox_create");
const argv = ["sh", "-c", "seq 3 | tee f"];
const { job_id } = await call<{ job_id: string }>("run", { sandbox, argv, detach: true });

let output: Output = { data: "", next_offset: 0, eof: false };
while (!output.eof) {
  output = await call<Output>("job_output", { job_id, offset: output.next_offset, wait_s: 30 });
  process.stdout.write(output.data);
}

const { changed } = await call<{ changed: Change[] }>("job_status", { job_id });
for (const { status, path } of changed) console.log(status, path);
await call("sandbox_remove", { sandbox });

export {};
