// Requests and answers as JSON text.

import { randomUUID } from "node:crypto";

import type { CosmoEvalRequest } from "./records.js";

/** An object, or JSON text. A `bigint` among the `arguments` keeps every digit. */
export type Request = CosmoEvalRequest | string;

export function requestText(request: Request): string {
  return typeof request === "string" ? request : stringify(request);
}

export function stringify(value: unknown): string {
  let mark: string | undefined;
  const text = JSON.stringify(value ?? null, (_, part: unknown) => {
    if (typeof part === "bigint") {
      mark ??= randomUUID();
      return `${mark}${String(part)}`;
    }
    return part;
  });
  return mark ? text.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1") : text;
}
