// Terminates workers that have work pending, and waits for their providers to end.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { URL } from "node:url";
import { isMainThread, Worker } from "node:worker_threads";

import { Evaluator } from "cosmo-eval";

function childrenOf(pid) {
  try {
    const lists = readdirSync(`/proc/${pid}/task`).map((id) => readFileSync(`/proc/${pid}/task/${id}/children`, "utf8"));
    return lists.join(" ").split(" ").filter(Boolean);
  } catch {
    // A thread has just ended.
    return childrenOf(process.pid);
  }
}

async function eventually(what, holds) {
  for (let tries = 0; !holds(); tries++) {
    assert.ok(tries < 3000, what);
    await setTimeout(10);
  }
}

if (isMainThread) {
  for (let round = 0; round < 5; round++) {
    const worker = new Worker(new URL(import.meta.url));
    await eventually("the providers run", () => childrenOf(process.pid).length >= 2);
    await setTimeout(50 * round);
    await worker.terminate();
    await eventually("the children end", () => childrenOf(process.pid).length === 0);
  }
} else {
  const evaluator = new Evaluator({ jobs: 2 });
  const spin = {
    generatedEntrySource: "void cosmo_eval_entry() { for (volatile int on = 1; on;) {} }",
    purity: "rerun",
    resourceLimits: { timeoutMillis: 600000 },
  };
  await Promise.all([1, 2, 3].map(() => evaluator.evaluate(spin, { onProgress: () => undefined })));
}
