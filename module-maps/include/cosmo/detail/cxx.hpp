// Part of <cosmo/macro.hpp>: questions about C++.

#ifndef COSMO_DETAIL_CXX_HPP
#define COSMO_DETAIL_CXX_HPP

#include "../macro.hpp"

#pragma GCC visibility push(default)

namespace cosmo {
inline namespace v1 {

// Facts about C++, for the request's target and from its context's headers.
// A question that has no answer throws `Error`.
namespace cxx {

struct Field : detail::View<Field> {
  using View::View;

  Text name() const { return text("name"); }
  Text type() const { return text("type"); }
  Text canonical() const { return text("canonical"); }
  long long offset_bits() const { return require("offsetBits").number(); }
  long long size_bits() const { return require("sizeBits").number(); }
  bool is_bit_field() const { return get("bitField").is_true(); }
};

struct Type : detail::View<Type> {
  using View::View;

  Text canonical() const { return text("canonical"); }
  long long size() const { return require("size").number(); }
  long long align() const { return require("align").number(); }
  List<Field> fields() const { return List<Field>(get("fields")); }
  // Such as "triviallyCopyable".
  bool has_trait(Text name) const {
    return require("traits").require(name).is_true();
  }
};

// A type as a tree. A part that it does not have is nothing, or empty.
struct Shape : detail::View<Shape> {
  using View::View;

  Text spelling() const { return text("spelling"); }
  Text canonical() const { return text("canonical"); }
  bool is_const() const { return get("const").is_true(); }
  bool is_complete() const { return get("complete").is_true(); }
  Shape element() const { return Shape(get("element")); }
  long long count() const { return require("count").number(); }
  Text template_name() const { return text("template"); }
  List<Shape> args() const { return List<Shape>(get("args")); }
  List<Shape> params() const { return List<Shape>(get("params")); }
  Shape returns() const { return Shape(get("returns")); }
  bool is_variadic() const { return get("variadic").is_true(); }
};

struct Parameter : detail::View<Parameter> {
  using View::View;

  Text name() const { return text("name"); }
  Shape type() const { return Shape(require("type")); }
  Text default_value() const { return text("default"); }
};

// Something that C++ declares. `get` reads the fields that have no method.
struct Entity : detail::View<Entity> {
  using View::View;

  Text name() const { return text("name"); }
  Text qualified_name() const { return text("qualifiedName"); }
  Text header() const { return text("header"); }
  Text doc() const { return text("doc"); }
  Shape type() const { return Shape(get("type")); }
  List<Parameter> params() const { return List<Parameter>(get("params")); }
  Shape returns() const { return Shape(get("returns")); }
  Text value() const { return text("value"); }
  Text symbol() const { return text("symbol"); }
  // Such as "variadic", "static" or "deprecated".
  bool is(Text flag) const { return get(flag).is_true(); }
};

struct Expression : detail::View<Expression> {
  using View::View;

  Shape type() const { return Shape(require("type")); }
  Text category() const { return text("category"); }
  bool is_noexcept() const { return get("noexcept").is_true(); }
  Entity callee() const { return Entity(get("callee")); }
};

// One of type `T&` is an lvalue, and any other an rvalue.
struct Variable {
  Text name;
  Text type;
};

Type type(Text name);
// A constant expression's value, as text.
Text value(Text expression);
// Has `signature`, `returnType`, `noexcept` and `symbol`.
Node call(Text function, std::initializer_list<Text> argument_types);
// Every overload, or the macro. It is empty if nothing has that name.
List<Entity> lookup(Text name);
// "::" is the global scope. `header` keeps what that file itself declares.
List<Entity> members(Text scope, Text prefix = {}, Text header = {});
Expression expr(Text text, std::initializer_list<Variable> variables = {});
Shape shape(Text type);

// Such as `query("type", "int")`. `with` adds its other fields.
Node query(Text kind, Text text);
// Asks them all at once, which is far faster than one by one. A query that
// fails does not throw: its answer has the field "error".
List<Node> ask(const List<Node> &queries);

} // namespace cxx
} // namespace v1
} // namespace cosmo

#pragma GCC visibility pop

#endif
