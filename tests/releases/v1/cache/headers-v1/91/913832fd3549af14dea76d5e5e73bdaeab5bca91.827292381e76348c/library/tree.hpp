// What the parts of the macro library share.

#ifndef COSMO_DETAIL_TREE_HPP
#define COSMO_DETAIL_TREE_HPP

#include <cosmo/macro.hpp>

namespace cosmo {
inline namespace v1 {
namespace detail {

// An accessor's error. Its place is the macro, and its node is only a note.
struct AccessError : Error {
  using Error::Error;
};

[[noreturn]] void mismatch(std::initializer_list<Text> message, Node near);

// A copy that lasts, with a NUL after it.
Text keep(Text text);
Text join(std::initializer_list<Text> parts);

// `text` must last.
Node parse(Text text);
bool is_text(Node node);
long long to_number(Text digits, Node near);

} // namespace detail
} // namespace v1
} // namespace cosmo

#endif
