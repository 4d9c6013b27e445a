import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

import type {
  CosmoEvalResult,
  HostAnswer,
  HostQuery,
  Options,
  Progress,
  ProviderInfo,
  WarmReport,
} from "./records.js";
import { type Request, requestText, stringify } from "./requests.js";

export type * from "./records.js";
export type { Request };

/** What a blocking call can be given. What a callback throws ends the call, which throws it. */
export interface SyncOptions {
  /** Hears of what the call waits for. */
  onProgress?: (progress: Progress) => void;
  /** Answers a provider's query, given the position of its request in the call's list, or 0. */
  onHostQuery?: (query: HostQuery, request: number) => HostAnswer;
}

export interface CallOptions extends Pick<SyncOptions, "onProgress"> {
  /** An aborted call resolves, with a `cosmo.eval.cancelled` diagnostic. */
  signal?: AbortSignal;
  /** Answers a provider's query. */
  onHostQuery?: (query: HostQuery, request: number) => HostAnswer | Promise<HostAnswer>;
}

interface Token {
  cancel(): void;
  answer(json: string): void;
}

type Listener = (kind: "progress" | "query" | "done", json: string) => void;

interface Engine {
  evaluateSync(requests: string[], takesQueries: boolean, token: Token, listener: Listener): string;
  evaluate(requests: string[], takesQueries: boolean, token: Token, listener: Listener): void;
  warmSync(contexts: readonly string[], token: Token, listener: Listener): string;
  warm(contexts: readonly string[], token: Token, listener: Listener): void;
  providers(): string;
  close(): void;
}

interface Addon {
  Engine: new (options: string) => Engine;
  Token: new () => Token;
}

const addon = createRequire(import.meta.url)("../native/cosmo-eval.node") as Addon;
const helper = fileURLToPath(new URL("../native/cosmo-eval", import.meta.url));

/** Each promise at work has a thread, so any more than this wait their turn. */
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
  /** How many wait for `onHostQuery`, which may itself be waiting for a call. */
  #asking = 0;

  constructor(options: Options = {}) {
    const helperPath = options.helperPath ?? helper;
    this.#engine = new addon.Engine(JSON.stringify({ ...options, helperPath }));
  }

  /** Compiles, runs and answers what a request asks for. It may be an object or JSON text. */
  evaluateSync(request: Request, options: SyncOptions = {}): CosmoEvalResult {
    return this.evaluateManySync([request], options)[0] as CosmoEvalResult;
  }

  /** Evaluates requests in parallel, and returns their results in the same order. */
  evaluateManySync(requests: readonly Request[], options: SyncOptions = {}): CosmoEvalResult[] {
    const texts = requests.map(requestText);
    const json = block(options, (token, listener) =>
      this.#engine.evaluateSync(texts, !!options.onHostQuery, token, listener),
    );
    return JSON.parse(json) as CosmoEvalResult[];
  }

  /** `evaluateSync`, on another thread. */
  async evaluate(request: Request, options: CallOptions = {}): Promise<CosmoEvalResult> {
    const texts = [requestText(request)];
    const json = await this.#call(options, (token, listener) => {
      this.#engine.evaluate(texts, !!options.onHostQuery, token, listener);
    });
    return (JSON.parse(json) as [CosmoEvalResult])[0];
  }

  /** Builds the named contexts and their providers, or with no names the whole package. */
  warmSync(contexts: readonly string[] = [], options: SyncOptions = {}): WarmReport {
    const json = block(options, (token, listener) => this.#engine.warmSync(contexts, token, listener));
    return JSON.parse(json) as WarmReport;
  }

  /** `warmSync`, on another thread. */
  async warm(contexts: readonly string[] = [], options: CallOptions = {}): Promise<WarmReport> {
    const json = await this.#call(options, (token, listener) => { this.#engine.warm(contexts, token, listener); });
    return JSON.parse(json) as WarmReport;
  }

  /** The providers that the package and its dependencies declare. */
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

  #call(options: CallOptions, begin: (token: Token, listener: Listener) => void): Promise<string> {
    const { signal } = options;
    const token = new addon.Token();
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        signal?.removeEventListener("abort", cancel);
        this.#pending.delete(cancel);
        this.#startNext();
      };
      const start = (): void => {
        void this.#follow(new Relay(token, options), begin).finally(finish).then(resolve, reject);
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

  async #follow(relay: Relay, begin: (token: Token, listener: Listener) => void): Promise<string> {
    const done = new Promise<string>((resolve) => {
      begin(relay.token, (kind, json) => {
        if (kind === "done") {
          resolve(json);
        } else if (kind === "progress") {
          relay.tell(json);
        } else {
          this.#asking++;
          this.#startNext();
          void Promise.race([relay.ask(json), done]).finally(() => this.#asking--);
        }
      });
    });
    return relay.unlessFailed(await done);
  }

  #startNext(): void {
    const [next] = this.#waiting;
    if (next && this.#pending.size - this.#waiting.size - this.#asking < MAX_IN_FLIGHT) {
      this.#waiting.delete(next);
      next();
    }
  }
}

/** Runs the caller's callbacks. If one throws, it stops the call and keeps the error. */
class Relay {
  readonly token: Token;
  readonly #options: CallOptions;
  #failure: { error: unknown } | undefined;

  constructor(token: Token, options: CallOptions) {
    this.token = token;
    this.#options = options;
  }

  tell(json: string): void {
    try {
      this.#options.onProgress?.(JSON.parse(json) as Progress);
    } catch (error) {
      this.#fail(error);
    }
  }

  askSync(json: string): void {
    try {
      this.token.answer(stringify(this.#answer(json)));
    } catch (error) {
      this.#fail(error);
    }
  }

  async ask(json: string): Promise<void> {
    try {
      this.token.answer(stringify(await this.#answer(json)));
    } catch (error) {
      this.#fail(error);
    }
  }

  unlessFailed(outcome: string): string {
    if (this.#failure) {
      throw this.#failure.error;
    }
    return outcome;
  }

  #answer(json: string): HostAnswer | Promise<HostAnswer> | undefined {
    return this.#options.onHostQuery?.(...(JSON.parse(json) as [HostQuery, number]));
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.token.cancel();
  }
}

function block(options: SyncOptions, call: (token: Token, listener: Listener) => string): string {
  const relay = new Relay(new addon.Token(), options);
  const outcome = call(relay.token, (kind, json) => {
    if (kind === "query") {
      relay.askSync(json);
    } else {
      relay.tell(json);
    }
  });
  return relay.unlessFailed(outcome);
}
