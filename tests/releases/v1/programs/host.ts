// A stand-in for cosmo0. `host` expands the example macros over a package of 200 classes, and
// `host -` answers a request from each line of its input.

import { readFileSync } from "node:fs";
import { argv, stderr, stdout } from "node:process";

import { Evaluator } from "cosmo-eval";
import type { CosmoEvalRequest, MacroFunctionInput, Target } from "cosmo-eval";

function invocation(provider: string, input: MacroFunctionInput): CosmoEvalRequest {
  return { compilerId: "cosmo0", providerIdentity: provider, serializedInput: JSON.stringify(input) };
}

function call(provider: string, kind: "int" | "string", value: string): CosmoEvalRequest {
  return invocation(provider, { payload: { kind: "args", positional: [{ kind, value }] } });
}

function requestsFor(number: number): CosmoEvalRequest[] {
  const fields = Array.from({ length: 1 + (number % 7) }, (_, at) => ({
    name: `f${at}`,
    type: at % 2 ? "Bool" : "i32",
  }));
  const target: Target = { kind: "class", name: `C${number}`, fields };
  const derives = ["example.FieldCount", "example.Parser"].map((derive) =>
    invocation(derive, { target, selectedTrait: { path: [derive] } }),
  );
  return [
    ...derives,
    call("example.regex", "string", `(${target.name})+`),
    call("example.crc_table", "int", `${number}`),
  ];
}

// It is never closed: an open evaluator does not keep Node alive.
const evaluator = new Evaluator();

if (argv.length > 2) {
  for (const line of readFileSync(0, "utf8").trimEnd().split("\n")) {
    stdout.write(`${JSON.stringify(evaluator.evaluateSync(line))}\n`);
  }
} else {
  let modulesBuilt = 0;
  for (const request of Array.from({ length: 200 }, (_, number) => requestsFor(number)).flat()) {
    const result = evaluator.evaluateSync(request);
    if (result.status !== "succeeded") {
      throw new Error(JSON.stringify(result.diagnostics, null, 2));
    }
    stdout.write(`${result.serializedOutput}\n`);
    modulesBuilt += result.cacheSummary.modulesBuilt;
  }
  stderr.write(`${modulesBuilt} modules built\n`);
}
