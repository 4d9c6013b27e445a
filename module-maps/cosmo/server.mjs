// Keeps cosmo0 loaded. Each line of input is a package's folder, as JSON, and gets one line back.

import { Socket } from "node:net";
import { argv } from "node:process";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

// The host gives a socket as the standard input. Whatever the compiler prints goes elsewhere.
const host = new Socket({ fd: 0 });
const { Cosmo0 } = await import(pathToFileURL(argv[1]).href);

for await (const line of createInterface({ input: host })) {
  const { ok, output, diagnostics } = new Cosmo0().compilePackageForHost(JSON.parse(line));
  const said = diagnostics.map(({ code, message, fileName, line, column }) => ({ code, message, fileName, line, column }));
  host.write(`${JSON.stringify({ ok, output, diagnostics: said })}\n`);
}
