// Uses the Node package as `tests/install/api.mjs` does, but at a size that emulation can bear.

import assert from "node:assert/strict";

import { Evaluator } from "cosmo-eval";

const evaluator = new Evaluator();
assert.equal(evaluator.evaluateSync({ providerIdentity: "example.answer" }).status, "succeeded");

const echo = "#include <string>\nauto cosmo_eval_entry(std::string_view in) { return std::string(in); }";
const inputs = Array.from({ length: 64 }, (_, at) => `é${at}`);
const results = await Promise.all(
  inputs.map((serializedInput) => evaluator.evaluate({ generatedEntrySource: echo, serializedInput })),
);
assert.deepEqual(results.flatMap((result) => result.diagnostics), []);
assert.deepEqual(results.map((result) => result.serializedOutput), inputs);
evaluator.close();
