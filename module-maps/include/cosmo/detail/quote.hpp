// Part of <cosmo/macro.hpp>: nodes written as Cosmo text, with holes.
//
//   quote::expr("if ($0 == null) { return $1 }", value, fallback)
//
// A hole takes a node; a list, where a list goes; an integer or a `bool`, as a
// literal; or text, as one name. Its value is never parsed.

#ifndef COSMO_DETAIL_QUOTE_HPP
#define COSMO_DETAIL_QUOTE_HPP

#include "../macro.hpp"

#pragma GCC visibility push(default)

namespace cosmo {
inline namespace v1 {
namespace quote {

// Cosmo text, and where the provider has it.
struct Source {
  Source(const char *text, const char *file = __builtin_FILE(),
         unsigned line = __builtin_LINE(), unsigned column = __builtin_COLUMN())
      : text(text), file(file), line(line), column(column) {}
  Source(Text text, const char *file = __builtin_FILE(),
         unsigned line = __builtin_LINE(), unsigned column = __builtin_COLUMN())
      : text(text), file(file), line(line), column(column) {}
  Source(const std::string &text, const char *file = __builtin_FILE(),
         unsigned line = __builtin_LINE(), unsigned column = __builtin_COLUMN())
      : text(text), file(file), line(line), column(column) {}

  Text text;
  const char *file;
  unsigned line;
  unsigned column;
};

} // namespace quote

namespace detail {

// The value of a hole, and what its class says that it is.
struct Hole {
  enum class Sort : char {
    Unknown,
    Record,
    Name,
    Path,
    Expr,
    Type,
    Pattern,
    Declaration,
    Argument,
    Parameter,
    Field,
    Variant,
    Function,
    Arm,
    Attribute,
  };

  Hole(Sort sort, Node node) : sort(sort), node(node) {}
  Hole(Node node) : node(node) {}
  Hole(Path node) : Hole(Sort::Path, node) {}
  Hole(Expr node) : Hole(Sort::Expr, node) {}
  Hole(Type node) : Hole(Sort::Type, node) {}
  Hole(Pattern node) : Hole(Sort::Pattern, node) {}
  Hole(Declaration node) : Hole(Sort::Declaration, node) {}
  Hole(Argument node) : Hole(Sort::Argument, node) {}
  Hole(Parameter node) : Hole(Sort::Parameter, node) {}
  Hole(Field node) : Hole(Sort::Field, node) {}
  Hole(Variant node) : Hole(Sort::Variant, node) {}
  Hole(Function node) : Hole(Sort::Function, node) {}
  Hole(Arm node) : Hole(Sort::Arm, node) {}
  Hole(Attribute node) : Hole(Sort::Attribute, node) {}
  Hole(Text name);
  Hole(const char *name) : Hole(Text(name)) {}
  Hole(const std::string &name) : Hole(Text(name)) {}

  template <class Number,
            std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  Hole(Number number) : sort(Sort::Expr) {
    static_assert(std::is_integral_v<Number>,
                  "give a hole a floating value as `expr::floating(digits)`");
    static_assert(!std::is_same_v<Number, char>,
                  "give a hole a character as `expr::rune(text)`");
    if constexpr (std::is_same_v<Number, bool>)
      node = expr::boolean(number);
    else if constexpr (std::is_integral_v<Number>)
      node = expr::integer(number);
  }

  template <class Item>
  Hole(const List<Item> &items)
      : sort(Hole(Item(Node())).sort), is_list(true),
        node(Node::from_list(items)) {}

  template <class Item> Hole(const std::vector<Item> &items) : is_list(true) {
    Items nodes;
    for (const Item &item : items) {
      const Hole one(item);
      sort = one.sort;
      nodes.append(one.node);
    }
    node = Node::from_list(nodes);
  }

  Sort sort = Sort::Unknown;
  bool is_list = false;
  Node node;
};

Node fill(Text form, const quote::Source &source,
          std::initializer_list<Hole> values);

} // namespace detail

// A syntax error, or a value that does not suit its hole, ends the macro.
namespace quote {

template <class... Values>
Expr expr(const Source &source, const Values &...values) {
  return Expr(detail::fill("expr", source, {detail::Hole(values)...}));
}

template <class... Values>
Type type(const Source &source, const Values &...values) {
  return Type(detail::fill("type", source, {detail::Hole(values)...}));
}

template <class... Values>
Pattern pattern(const Source &source, const Values &...values) {
  return Pattern(detail::fill("pattern", source, {detail::Hole(values)...}));
}

template <class... Values>
Declaration decl(const Source &source, const Values &...values) {
  return Declaration(detail::fill("decl", source, {detail::Hole(values)...}));
}

} // namespace quote
} // namespace v1
} // namespace cosmo

#pragma GCC visibility pop

#endif
