// Stands in for cosmo0's one exported call. It knows imports, and functions of one line on `i32`.
// Each load and each compilation adds a line to `log`, beside this file.

import { appendFileSync, readFileSync, readdirSync } from "node:fs";
import { URL } from "node:url";

const log = (line) => appendFileSync(new URL("log", import.meta.url), `${line}\n`);
const runtime = "#include <string>\nconstexpr int BUILT_IN = 1;\n";

log("load");

export class Cosmo0 {
  compilePackageForHost(root) {
    log("compile");
    const [declarations, definitions, diagnostics] = [[], [], []];
    for (const name of readdirSync(`${root}/src`)) {
      const fileName = `${root}/src/${name}`;
      for (const [at, text] of readFileSync(fileName, "utf8").split("\n").entries()) {
        const [, callee, parameters, body] = text.match(/^(?:private )?def (\w+)\((.*?)\): i32 = (.*)/) ?? [];
        if (callee) {
          const head = `inline int ${callee}(${parameters.replace(/(\w+): i32/g, "int $1")})`;
          declarations.push(`${head};\n`);
          definitions.push(`${head} {\n  return ${body};\n}\n`);
        } else if (text && !text.startsWith("import ")) {
          diagnostics.push({ code: "stand-in.syntax", message: "not a function", fileName, line: at + 1, column: 1 });
        }
      }
    }
    const items = [...declarations, ...definitions].join("");
    const output = `${runtime}namespace cosmo0 {\nnamespace macros {\n${items}\n} // namespace macros\n}\n`;
    return { ok: diagnostics.length === 0, output, diagnostics };
  }
}
