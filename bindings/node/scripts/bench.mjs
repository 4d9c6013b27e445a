// For benches/latency: prints the milliseconds of each call that returns a stored result.

import { strictEqual } from "node:assert";
import { performance } from "node:perf_hooks";
import { argv, stdout } from "node:process";

import { Evaluator } from "../dist/index.js";

const [options, request] = argv.slice(2).map((text) => JSON.parse(text));
const evaluator = new Evaluator(options);
evaluator.evaluateSync(request);

let lines = "";
for (const method of ["evaluateSync", "evaluate"]) {
  for (let call = 0; call < 200; call++) {
    const start = performance.now();
    const result = await evaluator[method](request);
    lines += `${method} ${performance.now() - start}\n`;
    strictEqual(result.cacheSummary.result, "reused");
  }
}
stdout.write(lines);
