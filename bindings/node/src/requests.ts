// Requests as JSON text, and the facts that they gather over rounds of host queries.

import { randomUUID } from "node:crypto";

import type { CosmoEvalRequest, HostAnswer, HostFact, HostQuery } from "./records.js";

/** An object, or JSON text. A `bigint` among the `arguments` keeps every digit. */
export type Request = CosmoEvalRequest | string;

export class Dialogue {
  readonly #request: Request;
  /** Absent if the caller has no way to answer. */
  readonly #facts: HostFact[] | undefined;

  constructor(request: Request, takesQueries: boolean) {
    this.#request = request;
    this.#facts = takesQueries ? [] : undefined;
  }

  add(query: HostQuery, answer: HostAnswer): void {
    this.#facts?.push({ query, answer });
  }

  text(): string {
    const request = this.#request;
    if (!this.#facts) {
      return typeof request === "string" ? request : stringify(request ?? null);
    }
    if (typeof request !== "string") {
      return stringify({ ...request, hostFacts: [...(request.hostFacts ?? []), ...this.#facts] });
    }
    // Parsing the text would round its large integers.
    const field = `"hostFacts":${stringify(this.#facts)}`;
    return request.replace(/^\s*\{(\s*\})?/, (_, end?: string) => `{${field}${end ?? ","}`);
  }
}

function stringify(value: unknown): string {
  let mark: string | undefined;
  const text = JSON.stringify(value, (_, part: unknown) => {
    if (typeof part === "bigint") {
      mark ??= randomUUID();
      return `${mark}${String(part)}`;
    }
    return part;
  });
  return mark ? text.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1") : text;
}
