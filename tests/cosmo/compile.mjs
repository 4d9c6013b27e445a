// Prints, as JSON, what the cosmo0 at the first argument makes of each package after it.

import { argv, stdout } from "node:process";

const { Cosmo0 } = await import(argv[2]);
const compile = (root) => {
  const { ok, output, diagnostics } = new Cosmo0().compilePackageForHost(root);
  const errors = diagnostics.map((it) => `${it.fileName}:${it.line}:${it.column}: ${it.code}: ${it.message}`);
  return { ok, output, errors };
};
stdout.write(JSON.stringify(argv.slice(3).map(compile)));
