// The frames that the host and a provider's process exchange: a tag, a length
// of eight bytes, lowest first, and that many bytes. build.rs copies these
// constants into Rust.

#pragma once

enum {
  // From the host.
  CALL = 'o',
  INPUT = 'i',
  ANSWER = 'a',
  // To the host.
  QUERY = 'q',
  TEXT = 't',
  MACRO = 'm',
  NULL_POINTER = 'n',
  LOAD_FAILED = 'l',
  // Why the process could not be confined. The provider has not run.
  NOT_CONFINED = 'c',
  // The same, where the kernel has no filter for system calls.
  NO_SANDBOX = 's',
  // An executable's `operator new` has failed.
  EXHAUSTED = 'x',
  // The entry has returned and its destructors have run.
  DONE = 'd',
};

enum {
  HEADER_BYTES = 9,
};
