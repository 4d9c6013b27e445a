// Prints what cosmo0's probe and its call graph get from the binding's runner.

import { argv, cwd, stdout } from "node:process";

const { CosmoEvalRunner } = await import(argv[2]);
const runner = new CosmoEvalRunner(cwd());
const fib = "def fib(n: i32): i32 = { if (n < 2) { n } else { fib(n - 1) + fib(n - 2) } }";
stdout.write(`${runner.probe("type x = 1 + 1")} ${runner.call(fib, "fib", [20])}`);
