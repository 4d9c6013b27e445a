// What the parts of the macro library share.

#ifndef COSMO_DETAIL_TREE_HPP
#define COSMO_DETAIL_TREE_HPP

#include <cosmo/macro.hpp>

#include <cstdint>

namespace cosmo {
inline namespace v1 {
namespace detail {

struct Tree {
  enum class Kind : char { Boolean, Number, String, List, Object };

  Tree(Kind kind, Text text) : kind(kind), text(text) {}
  Tree(Kind kind, const Node *items, const Text *keys, std::size_t size)
      : kind(kind), size(static_cast<std::uint32_t>(size)), items(items),
        keys(keys) {}

  // A large input has millions of these, so they are kept to 40 bytes.
  Kind kind;
  std::uint32_t size = 0;
  // A string's characters, or how a number or boolean is spelled.
  Text text;
  // A list's items, or an object's values and, in sorted order, their keys.
  const Node *items = nullptr;
  const Text *keys = nullptr;
};

// An accessor's error. If its node has no span, it is placed at the nearest
// part of the input around the node that has one.
struct AccessError : Error {
  using Error::Error;
};

[[noreturn]] void mismatch(std::initializer_list<Text> message, Node near);

// A copy that lasts, with a NUL after it.
Text keep(Text text);
Text join(std::initializer_list<Text> parts);

// `text` must last.
Node parse(Text text);
// A text that the provider gave. One that is not UTF-8 ends the call here.
Node authors_text(Text text);
// The innermost node with a span that is or holds `part`, or else `whole`.
// Nothing, if `part` is not in `whole`.
Node placed_around(Node whole, Node part);
bool is_text(Node node);

// `fill`, for any number of values.
Node fill_with(Text form, const quote::Source &source, const Hole *values,
               std::size_t count);

// `ProviderQuestion` in src/run/questions.rs has the kinds.
Text ask_host(Text kind, Node subject);
long long to_number(Text digits, Node near);

} // namespace detail
} // namespace v1
} // namespace cosmo

#endif
