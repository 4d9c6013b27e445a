import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

import type {
  CosmoEvalRequest,
  CosmoEvalResult,
  Options,
  ProviderInfo,
  WarmReport,
} from "./records.js";

export type * from "./records.js";

/** How to stop a call. An aborted call resolves, with a `cosmo.eval.cancelled` diagnostic. */
export interface CallOptions {
  signal?: AbortSignal;
}

interface Token {
  cancel(): void;
}

interface Engine {
  evaluateSync(request: string): string;
  evaluate(request: string, token: Token): Promise<string>;
  warmSync(contexts: readonly string[]): string;
  warm(contexts: readonly string[], token: Token): Promise<string>;
  providers(): string;
  close(): void;
}

interface Addon {
  Engine: new (options: string) => Engine;
  Token: new () => Token;
}

const addon = createRequire(import.meta.url)("../native/cosmo-eval.node") as Addon;
const helper = fileURLToPath(new URL("../native/cosmo-eval", import.meta.url));

/** Each promise in flight has a thread, so any more than this wait their turn. */
const MAX_IN_FLIGHT = 64;

/**
 * Evaluates requests. Broken user code is data in the result; only bad options, a bad config at
 * opening, and use after `close` throw. An open evaluator does not keep Node alive.
 */
export class Evaluator {
  readonly #engine: Engine;
  /** How to cancel each promise that has not settled. */
  readonly #pending = new Set<() => void>();
  /** How to start each one that waits its turn, oldest first. */
  readonly #waiting = new Set<() => void>();

  constructor(options: Options = {}) {
    const helperPath = options.helperPath ?? helper;
    this.#engine = new addon.Engine(JSON.stringify({ ...options, helperPath }));
  }

  /** Compiles, runs and answers what a request asks for. It may be an object or JSON text. */
  evaluateSync(request: CosmoEvalRequest | string): CosmoEvalResult {
    return JSON.parse(this.#engine.evaluateSync(asText(request))) as CosmoEvalResult;
  }

  /** `evaluateSync`, on another thread. */
  async evaluate(
    request: CosmoEvalRequest | string,
    options: CallOptions = {},
  ): Promise<CosmoEvalResult> {
    const text = asText(request);
    const run = (token: Token): Promise<string> => this.#engine.evaluate(text, token);
    return JSON.parse(await this.#call(run, options)) as CosmoEvalResult;
  }

  /** Builds the named contexts and their providers, or with no names the whole package. */
  warmSync(contexts: readonly string[] = []): WarmReport {
    return JSON.parse(this.#engine.warmSync(contexts)) as WarmReport;
  }

  /** `warmSync`, on another thread. */
  async warm(contexts: readonly string[] = [], options: CallOptions = {}): Promise<WarmReport> {
    const run = (token: Token): Promise<string> => this.#engine.warm(contexts, token);
    return JSON.parse(await this.#call(run, options)) as WarmReport;
  }

  /** The providers that the package declares. */
  providers(): ProviderInfo[] {
    return JSON.parse(this.#engine.providers()) as ProviderInfo[];
  }

  /** Cancels what is pending and ends the child processes. Closing twice is harmless. */
  close(): void {
    for (const cancel of this.#pending) {
      cancel();
    }
    this.#engine.close();
  }

  #call(run: (token: Token) => Promise<string>, { signal }: CallOptions): Promise<string> {
    const token = new addon.Token();
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        signal?.removeEventListener("abort", cancel);
        this.#pending.delete(cancel);
        this.#startNext();
      };
      const start = (): void => {
        const running = async (): Promise<string> => run(token);
        void running().finally(finish).then(resolve, reject);
      };
      // A cancelled call ends at once, so it need not wait its turn.
      const cancel = (): void => {
        token.cancel();
        if (this.#waiting.delete(start)) {
          start();
        }
      };
      this.#pending.add(cancel);
      this.#waiting.add(start);
      signal?.addEventListener("abort", cancel);
      if (signal?.aborted) {
        cancel();
      }
      this.#startNext();
    });
  }

  #startNext(): void {
    const [next] = this.#waiting;
    if (next && this.#pending.size - this.#waiting.size < MAX_IN_FLIGHT) {
      this.#waiting.delete(next);
      next();
    }
  }
}

function asText(request: CosmoEvalRequest | string): string {
  return typeof request === "string" ? request : JSON.stringify(request ?? null);
}
