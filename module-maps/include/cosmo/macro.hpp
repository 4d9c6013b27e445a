// Write a Cosmo macro in C++.
//
//   cosmo::Output cosmo_eval_entry(const cosmo::Input &input) {
//     const cosmo::Expr value = input.args().exactly(1).at(0);
//     return cosmo::quote::expr("$0 + $0", value);
//   }
//
// Every class here is a cheap handle to an immutable tree. Trees, and the
// string views that they return, last until the entry's process ends. An
// accessor that finds the wrong thing throws `Error`, which becomes a
// diagnostic at the macro's span.

#ifndef COSMO_MACRO_HPP
#define COSMO_MACRO_HPP

#if __cplusplus < 201703L
#error "<cosmo/macro.hpp> needs C++17 or later"
#else

#include <cstddef>
#include <exception>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#pragma GCC visibility push(default)

namespace cosmo {
inline namespace v1 {

using Text = std::string_view;

namespace detail {
struct Tree;
class Items;
} // namespace detail

// Any JSON value of a macro record, or nothing. The classes below read the
// common fields; this reads and builds the rest.
class Node {
public:
  struct Member;

  Node() = default;
  explicit Node(const detail::Tree *tree) : tree_(tree) {}

  static Node from_text(Text text);
  static Node from_bool(bool value);
  static Node from_list(const detail::Items &items);
  // Members whose value is nothing are left out.
  static Node from_members(std::initializer_list<Member> members);

  // False for a field that is absent or null.
  explicit operator bool() const { return tree_ != nullptr; }

  // A field, or nothing.
  Node get(Text key) const;
  // A field that must be there.
  Node require(Text key) const;
  // A copy with one field set.
  Node with(Text key, Node value) const;

  Text text() const;
  // The text of a field, or "" if it is absent.
  Text text(Text key) const;
  bool is_true() const;
  long long number() const;
  // An absent list is empty.
  detail::Items items() const;

  Text kind() const { return text("kind"); }
  Node span() const { return get("span"); }
  // Sorted keys, no white space.
  Text json() const;

  const detail::Tree *tree() const { return tree_; }

private:
  const detail::Tree *tree_ = nullptr;
};

struct Node::Member {
  Text key;
  Node value;
};

namespace detail {

// The storage of every `List`. Copies share it until one of them grows.
class Items {
public:
  Items() = default;
  Items(const Node *first, std::size_t size) : first_(first), size_(size) {}
  Items(const Items &other) : first_(other.first_), size_(other.size_) {}
  Items &operator=(const Items &other);
  ~Items() = default;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Node node(std::size_t index) const;
  void append(Node node);

private:
  const Node *first_ = nullptr;
  std::size_t size_ = 0;
  std::size_t room_ = 0;
};

// Gives each class of node the same constructors.
template <class Self> struct View : Node {
  View() = default;
  explicit View(Node node) : Node(node) {}

  // A copy that reports the place of `origin`, and has its hygiene.
  Self located_at(Node origin) const {
    return Self(
        with("span", origin.span()).with("hygiene", origin.get("hygiene")));
  }
};

} // namespace detail

// A list of nodes, from the input or for the output.
template <class Item> class List : public detail::Items {
public:
  struct Iterator {
    using iterator_category = std::forward_iterator_tag;
    using value_type = Item;
    using difference_type = std::ptrdiff_t;
    using pointer = const Item *;
    // It is const so that `auto &` can bind to it.
    using reference = const Item;

    struct Arrow {
      Item item;
      pointer operator->() const { return &item; }
    };

    const List *list = nullptr;
    std::size_t index = 0;

    reference operator*() const { return (*list)[index]; }
    Arrow operator->() const { return {**this}; }
    Iterator &operator++() { return ++index, *this; }
    // NOLINTNEXTLINE(cert-dcl21-cpp): C++20 needs the plain type.
    Iterator operator++(int) { return {list, index++}; }
    bool operator==(Iterator other) const { return index == other.index; }
    bool operator!=(Iterator other) const { return index != other.index; }
  };

  List() = default;
  explicit List(Node list) : Items(list.items()) {}
  List(std::initializer_list<Item> items) {
    for (const Item &item : items)
      append(item);
  }

  template <class Other,
            std::enable_if_t<std::is_convertible_v<Other, Item>, int> = 0>
  List(const List<Other> &items) {
    for (const Item item : items)
      append(item);
  }

  void push_back(Item item) { append(item); }
  Item operator[](std::size_t index) const { return Item(node(index)); }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }
};

// A qualified name: `"std.io"`, or `{"std", "io"}`, whose texts are never
// split.
struct Path : Node {
  Path() = default;
  explicit Path(Node node) : Node(node) {}
  Path(const char *name) : Path(Text(name)) {}
  Path(const std::string &name) : Path(Text(name)) {}
  Path(Text name);
  Path(std::initializer_list<Text> names);

  // The names joined by dots.
  Text dotted() const;
};

struct Expr : detail::View<Expr> {
  using View::View;

  // The value of a literal of that kind.
  Text as_string() const;
  bool as_bool() const;
  long long as_int() const;
  // The digits of an `int`, however many.
  Text as_digits() const;
  // The path of a name such as `a` or `a.b`.
  Path as_name() const;
};

// A type, whether the compiler gave it as a tree or as text.
struct Type : detail::View<Type> {
  using View::View;

  // Such as "Vec[i32]".
  Text spelling() const;
  // The dotted name without its arguments, such as "Vec".
  Text name() const;
  List<Type> arguments() const;
  Type as_tree() const;
};

struct Pattern : detail::View<Pattern> {
  using View::View;
};

struct Declaration : detail::View<Declaration> {
  using View::View;
};

// An argument of a call or an attribute.
struct Argument : detail::View<Argument> {
  using View::View;
  Argument(Expr value);
  Argument(Text name, Expr value);

  Text name() const { return text("name"); }
  Expr value() const { return Expr(require("value")); }
};

struct Attribute : detail::View<Attribute> {
  using View::View;

  Text name() const { return Path(require("path")).dotted(); }
  List<Argument> args() const { return List<Argument>(get("args")); }
  // The argument of that name, or nothing.
  Expr find(Text name) const;
  // The argument that must be there: by name, or among those with no name.
  Expr at(Text name) const;
  Expr at(std::size_t index) const;
  // The argument that is this bare word, as in `@arg(short)`, or nothing.
  Expr word(Text word) const;
  // Requires each argument to have one of these names, or to be one of them as
  // a bare word.
  Attribute only(std::initializer_list<Text> names) const;
};

namespace detail {

Attribute find_attribute(Node owner, Text name);

// What targets, fields, variants and functions have in common.
template <class Self> struct Named : View<Self> {
  using View<Self>::View;

  Text name() const { return this->text("name"); }
  Text doc() const { return this->text("doc"); }
  Text visibility() const { return this->text("visibility"); }
  List<Attribute> attributes() const {
    return List<Attribute>(this->get("attributes"));
  }
  // The first attribute with that dotted name, or nothing.
  Attribute attribute(Text name) const { return find_attribute(*this, name); }
};

} // namespace detail

struct Field : detail::Named<Field> {
  using Named::Named;
  Field(Text name, Type type, Expr default_value = {});

  Type type() const { return Type(require("type")); }
  Expr default_value() const { return Expr(get("default")); }
};

struct Variant : detail::Named<Variant> {
  using Named::Named;
  Variant(Text name, const List<Field> &fields);

  List<Field> fields() const { return List<Field>(get("fields")); }
};

struct Parameter : detail::View<Parameter> {
  using View::View;
  Parameter(Text name, Type type, Expr default_value = {});

  Text name() const { return text("name"); }
  Type type() const { return Type(get("type")); }
  Expr default_value() const { return Expr(get("default")); }
};

struct Function : detail::Named<Function> {
  using Named::Named;
  Function(Text name, const List<Parameter> &params, Type return_type,
           Expr body);

  // What `quote::decl("def ...")` gives.
  Function(Declaration function) : Named(function) {}

  // cosmo0's `receiver` comes first, as `self`. It gives only the types of the
  // others, which are named `arg0`, `arg1` and so on.
  List<Parameter> params() const;
  Type return_type() const { return Type(get("returnType")); }
  Expr body() const { return Expr(get("body")); }
};

// The declaration that the macro is attached to.
struct Target : detail::Named<Target> {
  using Named::Named;

  // The module's path and then the name.
  Path path() const;
  List<Node> type_parameters() const {
    return List<Node>(get("typeParameters"));
  }
  List<Field> fields() const { return List<Field>(get("fields")); }
  List<Variant> variants() const { return List<Variant>(get("variants")); }
  List<Function> functions() const { return List<Function>(get("functions")); }
};

// The trait that a derive implements.
struct Trait : detail::View<Trait> {
  using View::View;

  Text identity() const { return text("identity"); }
  Path path() const { return Path(require("path")); }
  // Their types say `Self`, even where the compiler has named the trait.
  List<Function> requirements() const;
};

// The payload of `name(a, key = b)`.
struct Arguments : detail::View<Arguments> {
  using View::View;

  Expr receiver() const { return Expr(get("receiver")); }
  List<Expr> positional() const { return List<Expr>(get("positional")); }
  List<Argument> named() const { return List<Argument>(get("named")); }
  // Requires that many positional arguments, and no named ones.
  Arguments exactly(std::size_t count) const;
  // Requires each named argument to have one of these names.
  Arguments only(std::initializer_list<Text> names) const;
  // The named argument, or nothing.
  Expr find(Text name) const;
  // The argument that must be there.
  Expr at(Text name) const;
  Expr at(std::size_t index) const;
};

// Literal text of a template, and the hole that follows it, if one does.
struct Part : detail::View<Part> {
  using View::View;

  Text literal() const { return text("text"); }
  Expr hole() const { return Expr(get("hole")); }
  Text format() const { return text("format"); }
};

// The `MacroFunctionInput`.
class Input : public Node {
public:
  explicit Input(Node record) : Node(record) {}

  Text provider() const { return text("providerIdentity"); }
  Text package() const { return text("sourcePackageIdentity"); }
  Text invocation() const { return text("invocationIdentity"); }

  // The payload of any kind, or nothing.
  Expr payload() const { return Expr(get("payload")); }
  // The payload, which must be of that kind. No payload is no arguments.
  Arguments args() const;
  List<Expr> block() const;
  List<Part> parts() const;

  Target target() const;
  Trait trait() const;

  // The input itself if it has a span, else its payload or its target.
  Node site() const;

  // A name that no other code has. It depends only on the input, and on how
  // many were asked for before it.
  Text fresh(Text hint) const;

  // These ask the compiler, and throw `Error` if it has no answer. The entry
  // may be stopped here, and run again from its start once the answer has come.
  // A list costs one such round, however long it is.
  Type type_of(Expr expression) const;
  List<Type> type_of(const List<Expr> &expressions) const;
  Target declaration_of(Type type) const;
  List<Target> declaration_of(const List<Type> &types) const;

  // A declared file's bytes, less any byte-order mark. The path starts at the
  // calling package.
  Text read(Text path) const;
  // The names in a declared folder, sorted.
  template <class Names = std::vector<std::string>>
  Names list(Text folder) const {
    Names names;
    for (const Node name : names_in(folder))
      names.emplace_back(name.text());
    return names;
  }

private:
  // The library takes no standard container, whose layout options can change.
  List<Node> names_in(Text folder) const;
};

// The `MacroFunctionOutput`. Each method returns the output, for chaining.
class Output {
public:
  Output() = default;
  Output(Expr expression) : expression_(expression) {}
  Output(Declaration declaration) { declare(declaration); }

  Output &expression(Expr expression);
  Output &declare(Declaration declaration);
  // Tells the compiler that the macro has dealt with an attribute.
  Output &consume(Attribute attribute);
  Output &consume(const List<Attribute> &attributes);
  // Those of a declaration and of all its members.
  Output &consume_all(Target target);
  // With no node, or one with no span, these are at the macro's span.
  Output &error(Text message, Node at = {});
  Output &warning(Text message, Node at = {});
  // Gives the last error or warning a stable name, such as "cli.unknown-type".
  Output &code(Text code);
  // Adds a second place to the last error or warning.
  Output &note(Text message, Node at = {});
  Output &summary(Text line);
  // Says that the generated code needs a native support library.
  Output &bind(Text support);

  bool has_errors() const { return has_errors_; }

  // Called by cosmo-eval, which recognizes an entry by it.
  static void cosmo_eval_adapt(void *host, Output (*entry)(const Input &));

private:
  Output &report(Text severity, Text message, Node at);

  Expr expression_;
  List<Node> declarations_, consumed_, diagnostics_, summary_, bindings_;
  bool has_errors_ = false;
};

namespace detail {

// Calls a macro that is written in Cosmo, which takes and returns a handle.
Output expand_in_cosmo(const Input &input, std::size_t (*expand)(std::size_t));

} // namespace detail

// Ends the macro with one error, at `at` or else at the macro's span.
class Error : public std::exception {
public:
  explicit Error(Text message, Node at = {}, Text code = {});

  const char *what() const noexcept override;
  Text message() const { return message_; }
  Node at() const { return at_; }
  Text code() const { return code_; }

private:
  Text message_;
  Node at_;
  Text code_;
};

struct Arm : detail::View<Arm> {
  using View::View;
  Arm(Pattern pattern, Expr body);
};

namespace expr {

// `digits` is decimal text of any size.
Expr integer(Text digits);
Expr floating(Text digits);
template <class Number, std::enable_if_t<std::is_integral_v<Number>, int> = 0>
Expr integer(Number value) {
  return integer(std::to_string(value));
}
Expr string(Text value);
Expr ascii(Text value);
Expr rune(Text value);
Expr boolean(bool value);
Expr unit();

Expr name(Path path);
Expr select(Expr receiver, Text field);
Expr call(Expr callee, const List<Argument> &args = {});
// `receiver.method(args)`
Expr method(Expr receiver, Text method, const List<Argument> &args = {});
Expr block_call(Expr callee, Expr block);
Expr unary(Text op, Expr operand);
Expr binary(Text op, Expr left, Expr right);
Expr assign(Expr target, Expr value, Text op = "=");
Expr type_constructor(Type type);
Expr variant_constructor(Type owner, Text variant);

Expr block(const List<Expr> &statements);
Expr val(Text name, Expr init, Type type = {});
Expr var(Text name, Expr init, Type type = {});
Expr if_(Expr condition, Expr then, Expr otherwise = {});
// With no condition, it loops until a `break`.
Expr loop(Expr condition, Expr body);
Expr for_(Text name, Expr iterable, Expr body);
// `value;`, which as the last of a block leaves the block without a value.
Expr statement(Expr value);
Expr match(Expr subject, const List<Arm> &arms);
Expr return_(Expr value = {});
Expr break_();
Expr continue_();

} // namespace expr

namespace type {

Type named(Path path);
Type applied(Type base, const List<Type> &args);
Type ref(Type target, bool is_mutable = false);

} // namespace type

namespace pattern {

Pattern wildcard();
Pattern binding(Text name);
Pattern variant(Expr constructor, const List<Pattern> &args = {});
Pattern literal(Expr literal);

} // namespace pattern

namespace decl {

Declaration impl(Path trait, Path target, const List<Function> &methods);
// The impl of a derive's own trait for its own target.
Declaration impl(const Input &input, const List<Function> &methods);
Declaration function(Function function);
Declaration class_(Text name, const List<Field> &fields,
                   const List<Variant> &variants = {},
                   const List<Function> &functions = {});
Declaration value(Text name, Expr init, Type type = {});
Declaration alias(Text name, Type type);

} // namespace decl

// The parameter `&self`.
Parameter self();

} // namespace v1
} // namespace cosmo

#pragma GCC visibility pop

#include "detail/cxx.hpp"
#include "detail/quote.hpp"

#endif
#endif
