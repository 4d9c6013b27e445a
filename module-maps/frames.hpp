// The frames that the host and a provider's process exchange: a tag, a length
// of eight bytes, lowest first, and that many bytes. build.rs copies these
// constants into Rust.

#pragma once

namespace cosmo_eval_frame {

enum : char {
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
  // Why the process could not be confined. The provider was not loaded.
  NOT_CONFINED = 'c',
  // An executable's `operator new` has failed.
  EXHAUSTED = 'x',
  // The entry has returned and its destructors have run.
  DONE = 'd',
};

enum : int {
  HEADER_BYTES = 9,
};

} // namespace cosmo_eval_frame
