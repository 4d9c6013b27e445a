// Generated from docs/schemas by `./dev generate`.

/**
 * A node of the tree, tagged by `kind`.
 */
export type ExprKindNode = ExprKindNode1 & {
  hygiene?: string | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
};
export type ExprKindNode1 =
  | {
      kind: "int";
      value: string;
    }
  | {
      kind: "float";
      value: string;
    }
  | {
      kind: "string";
      value: string;
    }
  | {
      kind: "ascii";
      value: string;
    }
  | {
      kind: "rune";
      value: string;
    }
  | {
      kind: "bool";
      value: boolean;
    }
  | {
      kind: "unit";
    }
  | {
      kind: "name";
      path: string[];
    }
  | {
      field: string;
      kind: "select";
      receiver: ExprKindNode;
    }
  | {
      args?: Argument[];
      callee: ExprKindNode;
      kind: "call";
    }
  | {
      block: ExprKindNode;
      callee: ExprKindNode;
      kind: "blockCall";
    }
  | {
      kind: "unary";
      op: string;
      operand: ExprKindNode;
    }
  | {
      kind: "binary";
      left: ExprKindNode;
      op: string;
      right: ExprKindNode;
    }
  | {
      kind: "assign";
      op: string;
      target: ExprKindNode;
      value: ExprKindNode;
    }
  | {
      kind: "typeConstructor";
      type: Type;
    }
  | {
      kind: "variantConstructor";
      owner: Reference;
      variant: string;
    }
  | {
      init?: ExprKindNode | null;
      kind: "local";
      mutable?: boolean;
      name: string;
      type?: Type | null;
    }
  | {
      condition: ExprKindNode;
      else?: ExprKindNode | null;
      kind: "if";
      then: ExprKindNode;
    }
  | {
      body: ExprKindNode;
      condition?: ExprKindNode | null;
      kind: "loop";
    }
  | {
      arms?: Arm[];
      kind: "match";
      subject: ExprKindNode;
    }
  | {
      kind: "return";
      value?: ExprKindNode | null;
    }
  | {
      kind: "break";
    }
  | {
      kind: "continue";
    }
  | {
      kind: "args";
      named?: Argument[];
      positional?: ExprKindNode[];
      receiver?: ExprKindNode | null;
    }
  | {
      kind: "block";
      receiver?: ExprKindNode | null;
      statements?: ExprKindNode[];
    }
  | {
      kind: "template";
      parts?: TemplatePart[];
      /**
       * A name, as text or as a path.
       */
      tag: {
        [k: string]: unknown;
      };
    }
  | {
      body: ExprKindNode;
      iterable: ExprKindNode;
      kind: "for";
      name: string;
    }
  | {
      kind: "statement";
      value: ExprKindNode;
    }
  | {
      kind: "localAlias";
      name: string;
      value: ExprKindNode;
    };
/**
 * A type: a tree or, if the input had it so, its text.
 */
export type Type = string | TypeKindNode;
/**
 * A node of the tree, tagged by `kind`.
 */
export type TypeKindNode = TypeKindNode1 & {
  hygiene?: string | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
};
export type TypeKindNode1 =
  | {
      kind: "named";
      path: string[];
    }
  | {
      args?: Type[];
      base: Type;
      kind: "applied";
    }
  | {
      kind: "ref";
      mutable?: boolean;
      target: Type;
    };
/**
 * A type or trait, by its path or as a type.
 */
export type Reference = string[] | Type;
/**
 * A node of the tree, tagged by `kind`.
 */
export type PatternKindNode = PatternKindNode1 & {
  hygiene?: string | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
};
export type PatternKindNode1 =
  | {
      kind: "wildcard";
    }
  | {
      kind: "binding";
      name: string;
    }
  | {
      args?: PatternKindNode[];
      constructor: Constructor;
      kind: "variant";
    }
  | {
      kind: "int";
      value: string;
    }
  | {
      kind: "float";
      value: string;
    }
  | {
      kind: "string";
      value: string;
    }
  | {
      kind: "ascii";
      value: string;
    }
  | {
      kind: "rune";
      value: string;
    }
  | {
      kind: "bool";
      value: boolean;
    }
  | {
      kind: "unit";
    };
/**
 * The variant that a pattern names, by its path or as an expression.
 */
export type Constructor = string[] | ExprKindNode;
/**
 * A node of the tree, tagged by `kind`.
 */
export type DeclarationKindNode = DeclarationKindNode1 & {
  /**
   * A class's `type` members.
   */
  aliases?: DeclarationKindNode[];
  attributes?: Attribute[];
  doc?: string | null;
  hygiene?: string | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
  typeParameters?: unknown[];
  visibility?: string | null;
};
export type DeclarationKindNode1 =
  | {
      kind: "impl";
      methods?: Function[];
      /**
       * Which macro made it. It is passed through.
       */
      origin?: {
        [k: string]: unknown;
      };
      target: Reference;
      trait: Reference;
    }
  | Function1
  | {
      attributes?: Attribute[];
      fields?: Field[];
      functions?: Function[];
      kind: "class";
      name: string;
      typeParameters?: unknown[];
      variants?: Variant[];
    }
  | {
      init?: ExprKindNode | null;
      kind: "value";
      mutable?: boolean;
      name: string;
      type?: Type | null;
    }
  | {
      kind: "alias";
      name: string;
      type?: Type | null;
      typeParameters?: unknown[];
    }
  | {
      kind: "trait";
      methods?: Function[];
      name: string;
    }
  | {
      item?: string[] | null;
      kind: "import";
      path: string[];
    }
  | {
      alias: string;
      header: string;
      kind: "cppImport";
      namespace: string[];
    }
  | {
      args?: Argument[];
      kind: "include";
    };
/**
 * What a caller may say about the context key.
 */
export type ExpectedContextKey = string | PrecompiledContextKey;
/**
 * A compiler's answer to a [`HostQuery`].
 */
export type HostAnswer =
  | {
      type: Type;
    }
  | {
      target: Target;
    }
  | {
      error: string;
    };
/**
 * What a macro is attached to.
 */
export type TargetKind = "class" | "function" | "field" | "variant" | "expression";
/**
 * A question about Cosmo code. Its node is kept as JSON, exactly as the provider gave it.
 */
export type HostQuery =
  | {
      typeOf: ExprKindNode;
    }
  | {
      declarationOf: Type;
    };
/**
 * How an entry's text is treated.
 */
export type OutputKind = "value" | "macro" | "cosmo0";
/**
 * How far a provider is trusted to be pure.
 */
export type Purity = "trust" | "assume" | "rerun" | "check";
/**
 * An element of `requestedFacts`.
 */
export type RequestedFact = string | FactQuery;
/**
 * Who may name a member.
 */
export type Access = "public" | "protected" | "private";
/**
 * How headers reach a provider.
 */
export type CacheMode = "modules" | "textual";
/**
 * What happened to a cached thing.
 */
export type CacheState = "created" | "reused" | "invalidated" | "disabled" | "unknown";
/**
 * What a declaration declares.
 */
export type CxxDeclarationKind =
  | "namespace"
  | "struct"
  | "class"
  | "union"
  | "enum"
  | "enumerator"
  | "function"
  | "method"
  | "constructor"
  | "destructor"
  | "conversion"
  | "field"
  | "variable"
  | "alias"
  | "classTemplate"
  | "functionTemplate"
  | "aliasTemplate"
  | "variableTemplate"
  | "concept"
  | "macro";
/**
 * What sort of type something is.
 */
export type TypeKind =
  | "struct"
  | "class"
  | "union"
  | "enum"
  | "array"
  | "pointer"
  | "reference"
  | "memberPointer"
  | "bool"
  | "integer"
  | "float"
  | "other"
  | "void"
  | "function";
/**
 * What a template's parameter takes.
 */
export type TemplateParameterKind = "type" | "value" | "template";
/**
 * How grave a diagnostic is.
 */
export type Severity = "error" | "warning" | "note";
/**
 * Whether an expression names an object, and whether that may be moved from.
 */
export type ValueCategory = "lvalue" | "xvalue" | "prvalue";
/**
 * An element of `requestedCppFacts`.
 */
export type FactAnswer =
  string | FactError | TypeFacts | CallFacts | ValueFacts | DeclarationList | ExprFacts | TypeShape;
/**
 * Whether a request worked.
 */
export type Status = "succeeded" | "failed" | "unsupported" | "pending";
/**
 * How a macro is used in Cosmo.
 */
export type MacroKind = "free" | "block" | "template" | "method" | "derive";
/**
 * What is happening to something that a call needs.
 */
export type ProgressEvent = "waiting" | "building" | "built" | "fetching";

/**
 * An argument of a call or attribute.
 */
export interface Argument {
  hygiene?: string | null;
  name?: string | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
  value: ExprKindNode;
}
/**
 * One case of a `match`.
 */
export interface Arm {
  body?: ExprKindNode | null;
  hygiene?: string | null;
  pattern: PatternKindNode;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
}
/**
 * Literal text of a template, and the hole that follows it.
 */
export interface TemplatePart {
  format?: string | null;
  hole?: ExprKindNode | null;
  hygiene?: string | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
  text?: string;
}
/**
 * An attribute, such as `@arg(long = "name")`.
 */
export interface Attribute {
  args?: Argument[];
  hygiene?: string | null;
  /**
   * The compiler's own. It is passed through.
   */
  id?: {
    [k: string]: unknown;
  };
  path: string[];
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
}
/**
 * A function or method.
 */
export interface Function {
  attributes?: Attribute[];
  body?: ExprKindNode | null;
  doc?: string | null;
  hygiene?: string | null;
  name: string;
  params?: Parameter[];
  /**
   * In input, cosmo0's way to give `self`: `&Self` or `&mut Self`.
   */
  receiver?: string | null;
  returnType?: Type | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
  typeParameters?: unknown[];
  visibility?: string | null;
}
/**
 * A function's parameter.
 */
export interface Parameter {
  default?: ExprKindNode | null;
  hygiene?: string | null;
  name: string;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
  type?: Type | null;
}
/**
 * A function or method.
 */
export interface Function1 {
  attributes?: Attribute[];
  body?: ExprKindNode | null;
  doc?: string | null;
  hygiene?: string | null;
  name: string;
  params?: Parameter[];
  /**
   * In input, cosmo0's way to give `self`: `&Self` or `&mut Self`.
   */
  receiver?: string | null;
  returnType?: Type | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
  typeParameters?: unknown[];
  visibility?: string | null;
}
/**
 * A field of a class or variant.
 */
export interface Field {
  attributes?: Attribute[];
  default?: ExprKindNode | null;
  doc?: string | null;
  hygiene?: string | null;
  /**
   * Whether it is a `var`.
   */
  mutable?: boolean;
  name?: string | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
  type?: Type;
  visibility?: string | null;
}
/**
 * A case of a class.
 */
export interface Variant {
  attributes?: Attribute[];
  doc?: string | null;
  fields?: Field[];
  hygiene?: string | null;
  name: string;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
}
/**
 * What decides whether two requests can share a precompiled context.
 */
export interface PrecompiledContextKey {
  /**
   * The request's `compileOptions`.
   */
  compileOptions?: string[] | null;
  /**
   * The request's `target.cxxStandard`.
   */
  cxxStandard?: string | null;
  /**
   * The request's `target.buildProfile`.
   */
  evalSessionProfile?: string | null;
  /**
   * The request's `headers`.
   */
  headers?: string[] | null;
  /**
   * The request's `imports`.
   */
  imports?: string[] | null;
  /**
   * The request's `includePaths`.
   */
  includePaths?: string[] | null;
  /**
   * The request's `supportLibraryIdentities`.
   */
  supportLibraryIdentities?: string[] | null;
  /**
   * The request's `target.targetTriple`.
   */
  targetTriple?: string | null;
  /**
   * The request's `toolchainIdentity`.
   */
  toolchainIdentity?: ToolchainIdentity | null;
}
/**
 * A Clang installation: the one wanted, in a request; the one used, in a result.
 */
export interface ToolchainIdentity {
  /**
   * A label.
   */
  cachePath: string | null;
  /**
   * The `clang++` to run: a path, or a name on `PATH`.
   */
  clangExecutable: string | null;
  /**
   * Its first dotted number must be a prefix of the version found.
   */
  clangVersion: string | null;
  /**
   * The GCC prefix whose libstdc++ is used.
   */
  gnuToolchain: string | null;
  /**
   * Its first dotted number must be a prefix of the version found.
   */
  llvmVersion: string | null;
  /**
   * A label.
   */
  manifestPath: string | null;
  /**
   * A label.
   */
  offlineMode: boolean | null;
  /**
   * A label.
   */
  targetArchitecture: string | null;
  /**
   * A label.
   */
  targetPlatform: string | null;
}
/**
 * A question for Clang. It has exactly one of `type`, `value`, `call`, `lookup`, `members`, `expr`
 * and `shape`.
 */
export interface FactQuery {
  /**
   * The call's argument types. `T&` is an lvalue.
   */
  args?: string[];
  /**
   * A function, function template or method to resolve.
   */
  call?: string | null;
  /**
   * An expression to check.
   */
  expr?: string | null;
  /**
   * Keeps the members that this file itself declares.
   */
  header?: string | null;
  /**
   * With `header`: also those of the files that it brings in from its own library.
   */
  included?: boolean;
  /**
   * A name whose declarations to list.
   */
  lookup?: string | null;
  /**
   * A namespace, class or enum whose members to list. `::` is the global scope.
   */
  members?: string | null;
  /**
   * Keeps the members whose names start so.
   */
  prefix?: string | null;
  /**
   * The type that a method is called on. The default is an lvalue of its class.
   */
  receiver?: string | null;
  /**
   * A type to describe as a tree. It need not be complete.
   */
  shape?: string | null;
  /**
   * A type to describe.
   */
  type?: string | null;
  /**
   * A constant expression to evaluate.
   */
  value?: string | null;
  /**
   * The types of the expression's variables. `T&` is an lvalue, and any other an rvalue.
   */
  variables?: {
    [k: string]: string;
  };
}
/**
 * The declaration that a macro is attached to.
 */
export interface Target {
  attributes?: Attribute[];
  doc?: string | null;
  fields?: Field[];
  functions?: Function[];
  hygiene?: string | null;
  kind: TargetKind;
  modulePath?: string[];
  name: string;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
  typeParameters?: unknown[];
  variants?: Variant[];
  visibility?: string | null;
}
/**
 * A query that the compiler has answered.
 */
export interface HostFact {
  answer: HostAnswer;
  query: HostQuery;
}
/**
 * Bounds on one request. Zero is invalid.
 */
export interface ResourceLimits {
  /**
   * For each run of Clang. The default is 120000.
   */
  compileTimeoutMillis?: number | null;
  /**
   * For each entry and each run of Clang. The default is 2 GiB.
   */
  maxMemoryBytes?: number | null;
  /**
   * For the returned value. The default is 16 MiB.
   */
  maxOutputBytes?: number | null;
  /**
   * For running each entry. The default is 10000.
   */
  timeoutMillis?: number | null;
}
/**
 * What to compile for.
 */
export interface TargetSettings {
  /**
   * Any name. It is part of the key, and `release` optimizes.
   */
  buildProfile?: string | null;
  /**
   * The default is `c++17`.
   */
  cxxStandard?: string | null;
  /**
   * For a foreign target: build the entry for the host, and answer facts for the target.
   */
  runOnHost?: boolean;
  /**
   * The default is the host.
   */
  targetTriple?: string | null;
}
/**
 * One thing to compile, run or ask. Every field is optional.
 */
export interface CosmoEvalRequest {
  /**
   * Typed values for each entry's parameters, instead of `serializedInput`.
   */
  arguments?: unknown[] | null;
  /**
   * `clang-modules` (the default), `clang-textual` or `clang-plain`.
   */
  backend?: string | null;
  /**
   * Clang options, one argument per element.
   */
  compileOptions?: string[];
  /**
   * A label for logs. It enters no key.
   */
  compilerId?: string | null;
  /**
   * The config, instead of the evaluator's or the nearest one.
   */
  configPath?: string | null;
  /**
   * A `[context.NAME]` to start from. The request's lists are appended to it.
   */
  context?: string | null;
  /**
   * The functions that the source must define. The default is `cosmo_eval_entry`.
   */
  entryPoints?: string[] | null;
  /**
   * A label for logs. It enters no key.
   */
  evalIdentity?: string | null;
  /**
   * The provider's C++. Diagnostics call it `<provider>`.
   */
  generatedEntrySource?: string | null;
  /**
   * Headers in order: `<vector>`, `"a.h"` or `a.h`.
   */
  headers?: string[];
  /**
   * What the compiler has answered so far. Giving it, even empty, lets a provider ask.
   */
  hostFacts?: HostFact[] | null;
  /**
   * `c++/vector` for the header `<vector>`, or a qualified name that must resolve.
   */
  imports?: string[];
  /**
   * Folders to search for headers.
   */
  includePaths?: string[];
  /**
   * Which entries to run, in order. The default is all; an empty list only compiles.
   */
  invoke?: string[] | null;
  /**
   * Folders to search for support libraries.
   */
  librarySearchPaths?: string[];
  outputKind?: OutputKind;
  /**
   * Unsaved texts by path. Each stands for that file, which need not exist, wherever it is read.
   */
  overlays?: {
    [k: string]: string;
  };
  /**
   * Packages whose compile options pkg-config gives. No library is loaded.
   */
  pkgConfig?: string[];
  /**
   * The context key that the caller expects.
   */
  precompiledContextKey?: ExpectedContextKey | null;
  /**
   * C++ texts, in order, after the headers and before the source. They are part of the context.
   */
  prelude?: string[];
  /**
   * C++ texts that exercise templates, so that the context holds their compiled code.
   */
  primeSources?: string[];
  /**
   * With no source given, names a provider declared in `cosmo-eval.toml`.
   */
  providerIdentity?: string | null;
  purity?: Purity;
  /**
   * Files and folders that the provider may read.
   */
  readableFiles?: string[];
  /**
   * Queries about C++ types, values and calls.
   */
  requestedFacts?: RequestedFact[];
  resourceLimits?: ResourceLimits;
  /**
   * The text handed to each entry.
   */
  serializedInput?: string | null;
  /**
   * Instead, the provider's file.
   */
  sourceFile?: string | null;
  /**
   * Each is a `[support.NAME]`, a library in `librarySearchPaths`, or only a key ingredient.
   */
  supportLibraryIdentities?: string[];
  target?: TargetSettings;
  toolchainIdentity?: ToolchainIdentity;
  /**
   * Where relative paths start and the config is looked for, instead of the evaluator's folder.
   */
  workingDirectory?: string | null;
}
/**
 * A file in the cache.
 */
export interface Artifact {
  /**
   * `blake3:HEX`.
   */
  digest: string;
  /**
   * `module`, `support-library` or `provider`.
   */
  kind: string;
  /**
   * Where it is, until it is evicted.
   */
  path: string;
}
/**
 * A base class.
 */
export interface BaseFacts {
  /**
   * From the start of a complete object of the class that was asked for.
   */
  offsetBits: number;
  /**
   * The base.
   */
  type: string;
  /**
   * Whether it is virtual.
   */
  virtual: boolean;
}
/**
 * A run of bits in an object.
 */
export interface BitRange {
  /**
   * Where it starts.
   */
  offsetBits: number;
  /**
   * How long it is.
   */
  sizeBits: number;
}
/**
 * One rebuild, or one faster way that was not taken.
 */
export interface CacheNote {
  /**
   * A stable name for the kind of note. Later releases may add more.
   */
  code: string;
  /**
   * What happened and why, for a person.
   */
  message: string;
  /**
   * The header or the cache entry that it is about.
   */
  subject?: string | null;
}
/**
 * What the cache did for a request.
 */
export interface CacheSummary {
  /**
   * The context's top module, if it has one.
   */
  artifactPath: string;
  /**
   * The hash of the context's key.
   */
  keyId: string;
  /**
   * Why things were rebuilt or included as text.
   */
  message: string;
  mode: CacheMode;
  /**
   * How many modules this request built.
   */
  modulesBuilt: number;
  /**
   * How many it took from the remote cache.
   */
  modulesFetched: number;
  /**
   * Every rebuild, and every faster way that was not taken, with its cause.
   */
  notes: CacheNote[];
  provider: CacheState;
  result: CacheState;
  state: CacheState;
}
/**
 * The overload that Clang picks.
 */
export interface CallFacts {
  /**
   * Whether the call cannot throw.
   */
  noexcept: boolean;
  /**
   * The same as the object file spells it, with any prefix of the target.
   */
  objectSymbol: string;
  /**
   * The type of the call.
   */
  returnType: string;
  /**
   * Its return type, qualified name, parameters and qualifiers.
   */
  signature: string;
  /**
   * The mangled name to link against.
   */
  symbol: string;
}
/**
 * What the provider wrote to its standard streams.
 */
export interface CapturedOutput {
  /**
   * How much went to stderr.
   */
  stderrBytes: number;
  /**
   * The first 4 KiB of stderr.
   */
  stderrPreview: string;
  /**
   * The same of stderr.
   */
  stderrTail?: string | null;
  /**
   * How much went to stdout.
   */
  stdoutBytes: number;
  /**
   * The first 4 KiB of stdout.
   */
  stdoutPreview: string;
  /**
   * The last 4 KiB of stdout, if the preview does not have it all.
   */
  stdoutTail?: string | null;
}
/**
 * A named thing in the context's headers. A field that does not apply to it is absent.
 */
export interface CxxDeclaration {
  /**
   * Who may name a member.
   */
  access?: Access | null;
  /**
   * Whether a method is `const`.
   */
  const?: boolean | null;
  /**
   * A field's default initializer, as C++.
   */
  default?: string | null;
  /**
   * What follows `#define`, for a macro.
   */
  definition?: string | null;
  /**
   * Whether a function is deleted.
   */
  deleted?: boolean | null;
  /**
   * Present, and true, if it is deprecated.
   */
  deprecated?: boolean | null;
  /**
   * Its comment, without the markers.
   */
  doc?: string | null;
  /**
   * Whether a constructor or conversion is `explicit`. Absent where that depends on a template.
   */
  explicit?: boolean | null;
  /**
   * The context's header that brought it in.
   */
  header?: string | null;
  kind: CxxDeclarationKind;
  location: Span;
  /**
   * Its own name.
   */
  name: string;
  /**
   * Whether a function cannot throw. Absent where Clang works that out only for a call.
   */
  noexcept?: boolean | null;
  /**
   * The same as the object file spells it, with any prefix of the target.
   */
  objectSymbol?: string | null;
  /**
   * A function's parameters.
   */
  params?: CxxParameter[] | null;
  /**
   * Whether a method is pure virtual.
   */
  pure?: boolean | null;
  /**
   * With its namespaces and classes, but without inline namespaces.
   */
  qualifiedName: string;
  /**
   * A function's return type.
   */
  returns?: TypeShape | null;
  /**
   * A function's return type, name, parameters and qualifiers.
   */
  signature?: string | null;
  /**
   * Whether a function or variable is `static`.
   */
  static?: boolean | null;
  /**
   * The mangled name of a function or variable that other objects can link against.
   */
  symbol?: string | null;
  /**
   * A template's parameters.
   */
  templateParams?: TemplateParameter[] | null;
  /**
   * Its type; for an alias, what that stands for.
   */
  type?: TypeShape | null;
  /**
   * The value of a constant, an enumerator or a constant macro, as text.
   */
  value?: string | null;
  /**
   * Whether a function ends in `...`.
   */
  variadic?: boolean | null;
  /**
   * Whether a method is virtual.
   */
  virtual?: boolean | null;
}
/**
 * A place in a text. Lines and columns count from 1, and columns count bytes. If a compiler's own
 * span gave no line, that is 0, and the place is in `extra`.
 */
export interface Span {
  /**
   * The first column.
   */
  column: number;
  /**
   * The column just past the end.
   */
  endColumn?: number | null;
  /**
   * The last line.
   */
  endLine?: number | null;
  /**
   * The file, or `<provider>` for a source given in the request.
   */
  file: string;
  /**
   * The first line.
   */
  line: number;
  [k: string]: unknown;
}
/**
 * A function's parameter.
 */
export interface CxxParameter {
  /**
   * Its default argument, as C++.
   */
  default?: string | null;
  /**
   * Its name, if it has one.
   */
  name?: string | null;
  type: TypeShape;
}
/**
 * A type as a tree. A field that does not apply to it is absent.
 */
export interface TypeShape {
  /**
   * Its arguments, without the defaults at their end. One that is no type has the kind `other`.
   */
  args?: TypeShape[] | null;
  /**
   * With its aliases resolved.
   */
  canonical: string;
  /**
   * Whether a class has a definition, or an array a length.
   */
  complete?: boolean | null;
  /**
   * Present, and true, if it is `const`.
   */
  const?: boolean | null;
  /**
   * A function's calling convention, as its attribute spells it: `cdecl`, `stdcall`, `ms_abi`.
   */
  convention?: string | null;
  /**
   * An array's length.
   */
  count?: number | null;
  /**
   * An array's element, a pointer's or reference's target, or an enum's underlying type.
   */
  element?: TypeShape | null;
  kind: TypeKind;
  /**
   * A function's parameters.
   */
  params?: TypeShape[] | null;
  /**
   * A function's return type.
   */
  returns?: TypeShape | null;
  /**
   * Whether a reference is `&&`.
   */
  rvalue?: boolean | null;
  /**
   * With the aliases that it was written with, each by its qualified name.
   */
  spelling: string;
  /**
   * The qualified name of the template that a class is made from.
   */
  template?: string | null;
  /**
   * Whether a function ends in `...`.
   */
  variadic?: boolean | null;
  /**
   * Present, and true, if it is `volatile`.
   */
  volatile?: boolean | null;
}
/**
 * A template's parameter.
 */
export interface TemplateParameter {
  /**
   * Its default argument, as C++.
   */
  default?: string | null;
  kind: TemplateParameterKind;
  /**
   * Its name, if it has one.
   */
  name?: string | null;
  /**
   * Whether it takes any number of them.
   */
  pack: boolean;
}
/**
 * The answer to `lookup` or `members`.
 */
export interface DeclarationList {
  /**
   * In source order.
   */
  declarations: CxxDeclaration[];
}
/**
 * An error, warning or note about a request.
 */
export interface Diagnostic {
  /**
   * A stable name. The engine's own start with `cosmo.eval.`.
   */
  code: string;
  /**
   * What happened.
   */
  message: string;
  /**
   * Related places and remedies.
   */
  notes?: Note[];
  /**
   * The whole diagnostic as text for a person, with source lines.
   */
  rendered?: string | null;
  severity: Severity;
  /**
   * The place in the author's text.
   */
  span?: Span | null;
}
/**
 * A remark attached to a diagnostic.
 */
export interface Note {
  /**
   * The remark.
   */
  message: string;
  /**
   * The place that it is about.
   */
  span?: Span | null;
}
/**
 * What one entry returned.
 */
export interface EntryOutput {
  /**
   * The function's name.
   */
  entryPoint: string;
  /**
   * Its value as text.
   */
  serializedOutput: string;
}
/**
 * A constant of an enum.
 */
export interface Enumerator {
  /**
   * Its name.
   */
  name: string;
  /**
   * Decimal text, so that 64-bit values survive JavaScript.
   */
  value: string;
}
/**
 * The answer to `expr`.
 */
export interface ExprFacts {
  /**
   * What its outermost call, operator or constructor uses.
   */
  callee?: CxxDeclaration | null;
  category: ValueCategory;
  /**
   * Whether no part of it can throw.
   */
  noexcept: boolean;
  type: TypeShape;
}
/**
 * Why a query has no answer.
 */
export interface FactError {
  /**
   * Clang's message, with its notes.
   */
  error: string;
}
/**
 * A type's layout and traits.
 */
export interface TypeFacts {
  /**
   * In bytes.
   */
  align: number;
  /**
   * Its direct bases, and all of its virtual ones.
   */
  bases: BaseFacts[];
  /**
   * The type with its aliases resolved, as Clang spells it.
   */
  canonical: string;
  /**
   * An array's length.
   */
  count?: number | null;
  /**
   * The size without the tail padding that a derived class may reuse.
   */
  dataSize: number;
  /**
   * An array's element, a pointer's or reference's target, or an enum's underlying type.
   */
  element?: string | null;
  /**
   * An enum's constants.
   */
  enumerators: Enumerator[];
  /**
   * Its own fields. Members of anonymous unions and structs are listed by name.
   */
  fields: FieldFacts[];
  kind: TypeKind;
  /**
   * The methods that a class declares, apart from templates.
   */
  methods: MethodFacts[];
  /**
   * The bits that no field, base or hidden pointer occupies.
   */
  padding: BitRange[];
  /**
   * In bytes. For a reference, the room that it takes as a field.
   */
  size: number;
  /**
   * Its pointers to virtual tables, with those of its bases.
   */
  tablePointers?: BitRange[];
  /**
   * `triviallyCopyable`, `standardLayout`, `polymorphic`, `passedInRegisters` and others.
   */
  traits: {
    [k: string]: boolean;
  };
  /**
   * The type as it was asked for.
   */
  type: string;
}
/**
 * A field of a class.
 */
export interface FieldFacts {
  access: Access;
  /**
   * Whether it is a bit-field.
   */
  bitField: boolean;
  /**
   * Its type with aliases resolved.
   */
  canonical: string;
  /**
   * Its name.
   */
  name: string;
  /**
   * From the start of the class.
   */
  offsetBits: number;
  /**
   * A bit-field's width, or the size of the type.
   */
  sizeBits: number;
  /**
   * Its type as declared.
   */
  type: string;
}
/**
 * A method of a class.
 */
export interface MethodFacts {
  access: Access;
  /**
   * Whether it is deleted.
   */
  deleted: boolean;
  /**
   * Its name.
   */
  name: string;
  /**
   * Its return type, name, parameters and qualifiers.
   */
  signature: string;
  /**
   * Whether it is static.
   */
  static: boolean;
  /**
   * Its mangled name. Constructors and destructors have several, and give none.
   */
  symbol?: string | null;
  /**
   * Whether it is virtual.
   */
  virtual: boolean;
}
/**
 * A constant's value.
 */
export interface ValueFacts {
  /**
   * The expression's type.
   */
  type: string;
  /**
   * A number in decimal, `true` or `false`, or a string's own characters.
   */
  value: string;
}
/**
 * What came of a request. Every request gets one.
 */
export interface CosmoEvalResult {
  /**
   * The cached files that were used.
   */
  artifacts: Artifact[];
  cacheSummary: CacheSummary;
  capturedOutput: CapturedOutput;
  /**
   * The project files that the result depends on.
   */
  dependencies: string[];
  /**
   * Errors, warnings and notes, from Clang, the provider and the engine.
   */
  diagnostics: Diagnostic[];
  /**
   * What a pending request needs answered. Add them to `hostFacts`, and ask again.
   */
  hostQueries?: HostQuery[];
  /**
   * One output per entry that ran to its end.
   */
  outputs: EntryOutput[];
  /**
   * One answer per requested fact, then those that the provider asked for.
   */
  requestedCppFacts: FactAnswer[];
  /**
   * The first invoked entry's output.
   */
  serializedOutput: string | null;
  status: Status;
  /**
   * The support libraries used, then the provider's `nativeSupportBindings`.
   */
  supportBindingMetadata: string[];
  /**
   * Where the time went, by phase, and the `total`.
   */
  timingsMillis: {
    [k: string]: number;
  };
  /**
   * The Clang that was used.
   */
  toolchainIdentity: ToolchainIdentity | null;
}
/**
 * What came of warming a package.
 */
export interface WarmReport {
  /**
   * The result of preparing each context.
   */
  contexts: {
    [k: string]: CosmoEvalResult;
  };
  /**
   * Faults of the config, or of the names asked for.
   */
  diagnostics: Diagnostic[];
  /**
   * The result of compiling each provider.
   */
  providers: {
    [k: string]: CosmoEvalResult;
  };
  status: Status;
}
/**
 * How to open an [`Evaluator`]. Relative paths start at the working directory.
 */
export interface Options {
  /**
   * The cache, instead of `COSMO_EVAL_CACHE_DIR`, the config's, or the user's.
   */
  cacheDir?: string | null;
  /**
   * The config, instead of the nearest `cosmo-eval.toml`.
   */
  configPath?: string | null;
  /**
   * The `cosmo-eval` executable. The default is the one beside the library, then on `PATH`.
   */
  helperPath?: string | null;
  /**
   * How many compilers and providers may run at once. The default is the number of cores.
   */
  jobs?: number | null;
  /**
   * Where relative paths start, and `cosmo-eval.toml` is looked for. The default is the process's.
   */
  workingDirectory?: string | null;
}
/**
 * A provider declared in `cosmo-eval.toml`.
 */
export interface ProviderInfo {
  /**
   * Its context, if it has one.
   */
  context: string | null;
  /**
   * The name of the dependency that declares it, unless it is the package's own.
   */
  dependency?: string | null;
  /**
   * The functions that it defines.
   */
  entryPoints: string[];
  /**
   * What a request's `providerIdentity` calls it.
   */
  identity: string;
  /**
   * How the macro is used. Without a kind, it is offered in every way but as a method.
   */
  kind?: MacroKind | null;
  /**
   * The class that a method is called on.
   */
  receiver?: string | null;
  /**
   * Its C++ file.
   */
  source: string;
}
/**
 * A step in the work that a call waits for.
 */
export interface Progress {
  event: ProgressEvent;
  /**
   * What it is happening to, in words for a person.
   */
  subject: string;
}
/**
 * The trait that a derive implements.
 */
export interface SelectedTrait {
  hygiene?: string | null;
  identity?: string;
  path?: string[];
  requirements?: Function[];
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
}
/**
 * What a compiler hands to a macro.
 */
export interface MacroFunctionInput {
  /**
   * The compiler's own description of the C++ context. It is passed through.
   */
  cxxContext?: {
    [k: string]: unknown;
  };
  hygiene?: string | null;
  invocationIdentity?: string;
  /**
   * One `args`, `block` or `template` node.
   */
  payload?: ExprKindNode | null;
  providerIdentity?: string;
  /**
   * Present for a derive.
   */
  selectedTrait?: SelectedTrait | null;
  sourcePackageIdentity?: string;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
  target?: Target | null;
}
/**
 * A provider's own error, warning or note.
 */
export interface MacroDiagnostic {
  code?: string | null;
  hygiene?: string | null;
  message: string;
  notes?: MacroNote[];
  /**
   * The default is `error`.
   */
  severity?: Severity | null;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
}
/**
 * A second place that a diagnostic is about.
 */
export interface MacroNote {
  hygiene?: string | null;
  message: string;
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
}
/**
 * What a macro hands back.
 */
export interface MacroFunctionOutput {
  /**
   * Attributes of the input, as given.
   */
  consumedAttributes?: Attribute[];
  diagnostics?: MacroDiagnostic[];
  generatedDeclarations?: DeclarationKindNode[];
  generatedExpr?: ExprKindNode | null;
  generatedSourceSummary?: string[];
  hygiene?: string | null;
  nativeSupportBindings?: string[];
  /**
   * `file`, `line` and `column`, and whatever else the compiler keeps there.
   */
  span?: {
    [k: string]: unknown;
  } | null;
}
