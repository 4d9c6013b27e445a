// Prints src/records.ts, the TypeScript types of the published JSON Schemas.

import { readFileSync } from "node:fs";
import { stdout } from "node:process";
import { URL } from "node:url";

import { compile } from "json-schema-to-typescript";

const NAMES = ["request", "result", "warm-report", "options", "provider", "progress", "macro-input", "macro-output"];

/**
 * Drops what stands beside a reference, which would otherwise make a numbered copy of its type.
 * @param {string} _key
 * @param {unknown} value
 * @returns {unknown}
 */
function bareReference(_key, value) {
  return value instanceof Object && "$ref" in value && !("properties" in value) ? { $ref: value.$ref } : value;
}

/** @type {Record<string, unknown>} */
const definitions = {};
for (const name of NAMES) {
  const text = readFileSync(new URL(`../../../docs/schemas/${name}.json`, import.meta.url), "utf8");
  const { $defs, title, ...root } = JSON.parse(text, bareReference);
  Object.assign(definitions, $defs, { [title]: root });
}

const properties = Object.fromEntries(Object.keys(definitions).map((name) => [name, { $ref: `#/$defs/${name}` }]));
const source = await compile({ type: "object", properties, $defs: definitions }, "Everything", {
  additionalProperties: false,
  bannerComment: "// Generated from docs/schemas by `./dev generate`.",
  style: { printWidth: 100 },
});
stdout.write(source.replace(/^export interface Everything \{[^}]*\}\n/m, ""));
