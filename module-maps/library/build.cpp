// The builders of <cosmo/macro.hpp>.

#include "tree.hpp"

namespace cosmo {
inline namespace v1 {
namespace {

Node text_node(Text text) { return detail::authors_text(text); }
Node list_node(const detail::Items &items) { return Node::from_list(items); }

Node tagged(Text kind, std::initializer_list<Node::Member> members = {}) {
  return Node::from_members(members).with("kind", text_node(kind));
}

// Output holds types as trees, though the input may have them as text.
Node tree_of(Type type) { return type.as_tree(); }

Node typed(Text name, Type type, Expr default_value) {
  return Node::from_members({{"name", text_node(name)},
                             {"type", tree_of(type)},
                             {"default", default_value}});
}

Expr literal_node(Text kind, Text value) {
  return Expr(tagged(kind, {{"value", text_node(value)}}));
}

Node variable(Text kind, bool is_mutable, Text name, Expr init, Type type) {
  return tagged(kind, {{"mutable", Node::from_bool(is_mutable)},
                       {"name", text_node(name)},
                       {"type", tree_of(type)},
                       {"init", init}});
}

Node path_node(std::initializer_list<Text> names) {
  List<Node> all;
  for (const Text name : names)
    all.push_back(text_node(name));
  return list_node(all);
}

Node split_at_dots(Text dotted) {
  List<Node> names;
  for (std::size_t dot = 0; dot != Text::npos; dotted.remove_prefix(dot + 1)) {
    dot = dotted.find('.');
    names.push_back(text_node(dotted.substr(0, dot)));
  }
  return list_node(names);
}

} // namespace

Path::Path(Text name) : Node(split_at_dots(name)) {}

Path::Path(std::initializer_list<Text> names) : Node(path_node(names)) {}

Argument::Argument(Expr value) : View(from_members({{"value", value}})) {}

Argument::Argument(Text name, Expr value)
    : View(from_members({{"name", text_node(name)}, {"value", value}})) {}

Field::Field(Text name, Type type, Expr default_value)
    : Named(typed(name, type, default_value)) {}

Parameter::Parameter(Text name, Type type, Expr default_value)
    : View(typed(name, type, default_value)) {}

Variant::Variant(Text name, const List<Field> &fields)
    : Named(from_members(
          {{"name", text_node(name)}, {"fields", list_node(fields)}})) {}

Function::Function(Text name, const List<Parameter> &params, Type return_type,
                   Expr body)
    : Named(from_members({{"name", text_node(name)},
                          {"params", list_node(params)},
                          {"returnType", tree_of(return_type)},
                          {"body", body}})) {}

Arm::Arm(Pattern pattern, Expr body)
    : View(from_members({{"pattern", pattern}, {"body", body}})) {}

Parameter self() { return {"self", type::ref(type::named("Self"))}; }

namespace expr {

// Cosmo would read a number that starts with a zero as octal.
Expr integer(Text digits) {
  const Text sign = digits.substr(0, digits.substr(0, 1) == "-" ? 1 : 0);
  digits.remove_prefix(sign.size());
  while (digits.size() > 1 && digits[0] == '0' && digits[1] >= '0' &&
         digits[1] <= '9')
    digits.remove_prefix(1);
  return literal_node("int", detail::join({sign, digits}));
}

Expr floating(Text digits) { return literal_node("float", digits); }
Expr string(Text value) { return literal_node("string", value); }
Expr ascii(Text value) { return literal_node("ascii", value); }
Expr rune(Text value) { return literal_node("rune", value); }
Expr unit() { return Expr(tagged("unit")); }
Expr break_() { return Expr(tagged("break")); }
Expr continue_() { return Expr(tagged("continue")); }
Expr name(Path path) { return Expr(tagged("name", {{"path", path}})); }
Expr return_(Expr value) { return Expr(tagged("return", {{"value", value}})); }

Expr boolean(bool value) {
  return Expr(tagged("bool", {{"value", Node::from_bool(value)}}));
}

Expr select(Expr receiver, Text field) {
  return Expr(
      tagged("select", {{"receiver", receiver}, {"field", text_node(field)}}));
}

Expr call(Expr callee, const List<Argument> &args) {
  return Expr(tagged("call", {{"callee", callee}, {"args", list_node(args)}}));
}

Expr method(Expr receiver, Text method, const List<Argument> &args) {
  return call(select(receiver, method), args);
}

Expr block_call(Expr callee, Expr block) {
  return Expr(tagged("blockCall", {{"callee", callee}, {"block", block}}));
}

Expr unary(Text op, Expr operand) {
  return Expr(tagged("unary", {{"op", text_node(op)}, {"operand", operand}}));
}

Expr binary(Text op, Expr left, Expr right) {
  return Expr(tagged(
      "binary", {{"op", text_node(op)}, {"left", left}, {"right", right}}));
}

Expr assign(Expr target, Expr value, Text op) {
  return Expr(tagged(
      "assign", {{"op", text_node(op)}, {"target", target}, {"value", value}}));
}

Expr type_constructor(Type type) {
  return Expr(tagged("typeConstructor", {{"type", tree_of(type)}}));
}

Expr variant_constructor(Type owner, Text variant) {
  return Expr(tagged("variantConstructor", {{"owner", tree_of(owner)},
                                            {"variant", text_node(variant)}}));
}

Expr block(const List<Expr> &statements) {
  return Expr(tagged("block", {{"statements", list_node(statements)}}));
}

Expr val(Text name, Expr init, Type type) {
  return Expr(variable("local", false, name, init, type));
}

Expr var(Text name, Expr init, Type type) {
  return Expr(variable("local", true, name, init, type));
}

Expr if_(Expr condition, Expr then, Expr otherwise) {
  return Expr(tagged(
      "if", {{"condition", condition}, {"then", then}, {"else", otherwise}}));
}

Expr loop(Expr condition, Expr body) {
  return Expr(tagged("loop", {{"condition", condition}, {"body", body}}));
}

Expr for_(Text name, Expr iterable, Expr body) {
  return Expr(tagged(
      "for",
      {{"name", text_node(name)}, {"iterable", iterable}, {"body", body}}));
}

Expr statement(Expr value) {
  return Expr(tagged("statement", {{"value", value}}));
}

Expr match(Expr subject, const List<Arm> &arms) {
  return Expr(
      tagged("match", {{"subject", subject}, {"arms", list_node(arms)}}));
}

} // namespace expr

namespace type {

Type named(Path path) { return Type(tagged("named", {{"path", path}})); }

Type applied(Type base, const List<Type> &args) {
  List<Node> trees;
  for (const Type arg : args)
    trees.push_back(tree_of(arg));
  return Type(
      tagged("applied", {{"base", tree_of(base)}, {"args", list_node(trees)}}));
}

Type ref(Type target, bool is_mutable) {
  return Type(tagged("ref", {{"target", tree_of(target)},
                             {"mutable", Node::from_bool(is_mutable)}}));
}

} // namespace type

namespace pattern {

Pattern wildcard() { return Pattern(tagged("wildcard")); }
Pattern literal(Expr literal) { return Pattern(literal); }

Pattern binding(Text name) {
  return Pattern(tagged("binding", {{"name", text_node(name)}}));
}

Pattern variant(Expr constructor, const List<Pattern> &args) {
  return Pattern(tagged(
      "variant", {{"constructor", constructor}, {"args", list_node(args)}}));
}

} // namespace pattern

namespace decl {

Declaration impl(Path trait, Path target, const List<Function> &methods) {
  List<Node> functions;
  for (const Function method : methods)
    functions.push_back(function(method));
  return Declaration(tagged("impl", {{"trait", trait},
                                     {"target", target},
                                     {"methods", list_node(functions)}}));
}

Declaration impl(const Input &input, const List<Function> &methods) {
  return Declaration(impl(input.trait().path(), input.target().path(), methods)
                         .with("origin", input.get("invocationIdentity")));
}

Declaration function(Function function) {
  return Declaration(function.with("kind", text_node("function")));
}

Declaration class_(Text name, const List<Field> &fields,
                   const List<Variant> &variants,
                   const List<Function> &functions) {
  return Declaration(tagged("class", {{"name", text_node(name)},
                                      {"fields", list_node(fields)},
                                      {"variants", list_node(variants)},
                                      {"functions", list_node(functions)}}));
}

Declaration value(Text name, Expr init, Type type) {
  return Declaration(variable("value", false, name, init, type));
}

Declaration alias(Text name, Type type) {
  return Declaration(
      tagged("alias", {{"name", text_node(name)}, {"type", tree_of(type)}}));
}

} // namespace decl

} // namespace v1
} // namespace cosmo
