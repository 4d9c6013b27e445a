// Exercises the installed Node package, in the example package.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

import { Evaluator } from "cosmo-eval";

const { AbortController, AbortSignal } = globalThis;
const codeOf = (result) => result.diagnostics[0]?.code;
const spin = {
  generatedEntrySource: "void cosmo_eval_entry() { for (volatile int on = 1; on;) {} }",
  resourceLimits: { timeoutMillis: 600000 },
};

assert.throws(() => new Evaluator({ job: 1 }), /`jobs`/);
const lost = new Evaluator({ helperPath: "/nonexistent" });
assert.equal(codeOf(lost.evaluateSync(spin)), "cosmo.eval.helper-unavailable");

const evaluator = new Evaluator({ jobs: 2 });
assert.ok(evaluator.providers().some(({ identity }) => identity === "example.answer"));
assert.equal((await evaluator.warm(["zlib"])).providers["example.crc_table"].status, "succeeded");
assert.equal(evaluator.warmSync(["nope"]).status, "failed");
for (const bad of ["{", undefined, { header: [] }, { serializedInput: "\ud800" }]) {
  assert.equal(codeOf(evaluator.evaluateSync(bad)), "cosmo.eval.invalid-request");
}

// The event loop goes on while a request runs, and other requests do too.
const controller = new AbortController();
const slow = evaluator.evaluate(spin, { signal: controller.signal });
await setTimeout(100);
const echo = "#include <string>\nauto cosmo_eval_entry(std::string_view in) { return std::string(in); }";
const inputs = Array.from({ length: 300 }, (_, at) => `é\0${at}`);
const results = await Promise.all(
  inputs.map((serializedInput) => evaluator.evaluate({ generatedEntrySource: echo, serializedInput })),
);
assert.deepEqual(results.map((result) => result.serializedOutput), inputs);
controller.abort();
assert.equal(codeOf(await slow), "cosmo.eval.cancelled");
assert.equal(codeOf(await evaluator.evaluate(spin, { signal: AbortSignal.abort() })), "cosmo.eval.cancelled");

// Typed values keep every digit, and a list is evaluated in one call.
const successor = { generatedEntrySource: "auto cosmo_eval_entry(unsigned long n) { return n + 1; }" };
const numbers = evaluator.evaluateManySync([2n ** 64n - 2n, 1, -1].map((n) => ({ ...successor, arguments: [n] })));
assert.deepEqual(numbers.map((result) => result.serializedOutput), ["18446744073709551615", "2", null]);
assert.deepEqual(evaluator.evaluateManySync([]), []);

const typeName = {
  providerIdentity: "example.type_name",
  serializedInput: JSON.stringify({ payload: { kind: "args", positional: [{ kind: "unit" }] } }),
};
const nameIn = (result) => JSON.parse(result.serializedOutput).generatedExpr.value;
const onHostQuery = (_, request) => ({ type: `T${request}` });
const named = evaluator.evaluateManySync([typeName, JSON.stringify(typeName)], { onHostQuery });
assert.deepEqual(named.map(nameIn), ["T0", "T1"]);
assert.equal(nameIn(await evaluator.evaluate(typeName, { onHostQuery: async () => ({ type: "U" }) })), "U");
assert.equal(codeOf(evaluator.evaluateSync(typeName)), "cosmo.eval.host-query-failed");

// A call that waits for an answer can be aborted, and holds up no call that its callback makes.
const waiting = new AbortController();
const never = () => {
  waiting.abort();
  return new Promise(() => undefined);
};
const aborted = await evaluator.evaluate(typeName, { signal: waiting.signal, onHostQuery: never });
assert.equal(codeOf(aborted), "cosmo.eval.cancelled");
const nested = async () => ({ type: `T${(await evaluator.evaluate({ ...successor, arguments: [1] })).serializedOutput}` });
const crowd = await Promise.all(Array.from({ length: 70 }, () => evaluator.evaluate(typeName, { onHostQuery: nested })));
assert.ok(crowd.every((result) => nameIn(result) === "T2"));
for (const method of ["evaluateSync", "evaluate"]) {
  const failing = { onHostQuery: () => assert.fail("from the callback") };
  await assert.rejects(async () => evaluator[method](typeName, failing), /from the callback/);
}

const restless = {
  headers: ["<cosmo/macro.hpp>"],
  generatedEntrySource: `using namespace cosmo; Output cosmo_eval_entry(const Input &input) {
    return expr::string(input.type_of(expr::integer(__builtin_readcyclecounter())).spelling()); }`,
};
assert.match((await evaluator.evaluate(restless, { onHostQuery })).diagnostics.at(-1).message, /256 rounds/);

const unseen = () => ({ generatedEntrySource: `int cosmo_eval_entry() { return 1; } // ${Math.random()}` });
for (const method of ["evaluateSync", "evaluate"]) {
  const events = [];
  await evaluator[method](unseen(), { onProgress: ({ event }) => events.push(event) });
  assert.deepEqual(events, ["building", "built"]);
  const onProgress = () => assert.fail("from the callback");
  await assert.rejects(async () => evaluator[method](unseen(), { onProgress }), /from the callback/);
}

const pending = [];
await new Promise((asked) => {
  pending.push(evaluator.evaluate(typeName, { onHostQuery: () => new Promise(() => asked()) }));
});
pending.push(...Array.from({ length: 70 }, () => evaluator.evaluate(spin)));
evaluator.close();
evaluator.close();
assert.ok((await Promise.all(pending)).every((result) => codeOf(result) === "cosmo.eval.cancelled"));
assert.throws(() => evaluator.evaluateSync({}), /closed/);
await assert.rejects(evaluator.evaluate({}), /closed/);
