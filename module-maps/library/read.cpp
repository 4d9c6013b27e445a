// The typed accessors of <cosmo/macro.hpp>.

#include "tree.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace cosmo {
inline namespace v1 {
namespace {

using detail::mismatch;

Node of_kind(Node node, Text kind, Text description) {
  if (!node)
    mismatch({"expected ", description, ", but found nothing"}, node);
  if (node.kind() != kind)
    mismatch({"expected ", description, ", but found `", node.kind(), "`"},
             node);
  return node;
}

Expr find_named(const List<Argument> &arguments, Text name) {
  for (const Argument argument : arguments)
    if (argument.name() == name)
      return argument.value();
  return {};
}

Expr required(Expr argument, Text name, Node owner) {
  if (!argument)
    mismatch({"the argument `", name, "` is missing"}, owner);
  return argument;
}

Expr positional_at(const List<Expr> &arguments, std::size_t index, Node owner) {
  if (index >= arguments.size())
    mismatch({"argument ", std::to_string(index + 1), " is missing"}, owner);
  return arguments[index];
}

// The name of an argument, or the bare word that it is.
Text label_of(Argument argument) {
  const bool is_word =
      argument.name().empty() && argument.value().kind() == "name";
  return is_word ? argument.value().as_name().dotted() : argument.name();
}

void require_known(const List<Argument> &arguments,
                   std::initializer_list<Text> names) {
  for (const Argument argument : arguments) {
    const Text label = label_of(argument);
    if (std::find(names.begin(), names.end(), label) != names.end())
      continue;
    std::string known;
    for (const Text name : names)
      known.append(known.empty() ? "`" : ", `").append(name).append("`");
    mismatch({label.empty() ? "unexpected argument" : "unknown argument `",
              label, label.empty() ? "" : "`", "; expected ",
              known.empty() ? "none" : Text(known)},
             argument);
  }
}

Type with_self_for(Text trait, Type given) {
  const Type tree = given.as_tree();
  if (tree.kind() == "ref")
    return type::ref(with_self_for(trait, Type(tree.require("target"))),
                     tree.get("mutable").is_true());
  if (tree.kind() != "applied")
    return tree.name() == trait ? type::named("Self") : given;
  List<Type> arguments;
  for (const Type argument : tree.arguments())
    arguments.push_back(with_self_for(trait, argument));
  return type::applied(Type(tree.require("base")), arguments);
}

// Only cosmo0 writes the trait's name for `Self`, and it gives types as text.
Node with_self_for(Text trait, Node owner, Text field) {
  const Node given = owner.get(field);
  const bool mentions_trait =
      given && detail::is_text(given) && given.text().find(trait) != Text::npos;
  return mentions_trait ? owner.with(field, with_self_for(trait, Type(given)))
                        : owner;
}

bool is_name_letter(char letter) {
  return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

// Reads a type's text, such as `&mut a.Map[K, Vec[V]]`.
class TypeReader {
public:
  explicit TypeReader(Node text) : whole_(text), rest_(text.text()) {}

  Type all() {
    const Type type = next(0);
    expect(!take("") || rest_.empty());
    return type;
  }

private:
  Type next(int depth) {
    expect(depth < 256);
    if (take("&")) {
      const bool is_mutable = take("mut ");
      return type::ref(next(depth + 1), is_mutable);
    }
    List<Node> path;
    do {
      take("");
      const Text name = rest_.substr(0, rest_.find_first_of(".:[],& "));
      expect(!name.empty());
      rest_.remove_prefix(name.size());
      path.push_back(Node::from_text(name));
    } while (take(".") || take("::"));
    const Type base = type::named(Path(Node::from_list(path)));
    if (!take("["))
      return base;
    List<Type> arguments;
    do
      arguments.push_back(next(depth + 1));
    while (take(","));
    expect(take("]"));
    return type::applied(base, arguments);
  }

  bool take(Text mark) {
    while (!rest_.empty() && rest_[0] == ' ')
      rest_.remove_prefix(1);
    const bool found = rest_.substr(0, mark.size()) == mark;
    rest_.remove_prefix(found ? mark.size() : 0);
    return found;
  }

  void expect(bool holds) const {
    if (!holds)
      mismatch({"cannot read the type `", whole_.text(), "`"}, whole_);
  }

  Node whole_;
  Text rest_;
};

} // namespace

Text Path::dotted() const {
  std::string joined;
  for (const Node name : List<Node>(*this))
    (joined += joined.empty() ? "" : ".") += name.text();
  return detail::keep(joined);
}

Text Expr::as_string() const {
  return of_kind(*this, "string", "a string literal").text("value");
}

bool Expr::as_bool() const {
  return of_kind(*this, "bool", "`true` or `false`").get("value").is_true();
}

Text Expr::as_digits() const {
  return of_kind(*this, "int", "an integer literal").text("value");
}

long long Expr::as_int() const { return detail::to_number(as_digits(), *this); }

Path Expr::as_name() const {
  const bool is_selection = kind() == "select";
  if (!is_selection && kind() != "variantConstructor")
    return Path(of_kind(*this, "name", "a name").require("path"));
  List<Node> names(is_selection ? Expr(require("receiver")).as_name()
                                : Path(Type(require("owner")).name()));
  names.push_back(require(is_selection ? "field" : "variant"));
  return Path(from_list(names));
}

Type Type::as_tree() const {
  return detail::is_text(*this) ? TypeReader(*this).all() : *this;
}

Text Type::spelling() const {
  if (detail::is_text(*this))
    return text();
  if (kind() == "ref")
    return detail::join({get("mutable").is_true() ? "&mut " : "&",
                         Type(require("target")).spelling()});
  std::string listed;
  for (const Type argument : arguments())
    (listed += listed.empty() ? "[" : ", ") += argument.spelling();
  return detail::join({name(), listed, listed.empty() ? "" : "]"});
}

Text Type::name() const {
  const Type tree = as_tree();
  if (tree.kind() == "named")
    return Path(tree.require("path")).dotted();
  return Type(tree.require(tree.kind() == "ref" ? "target" : "base")).name();
}

List<Type> Type::arguments() const { return List<Type>(as_tree().get("args")); }

Expr Attribute::find(Text name) const { return find_named(args(), name); }

Expr Attribute::at(Text name) const {
  return required(find(name), name, *this);
}

Expr Attribute::at(std::size_t index) const {
  List<Expr> unnamed;
  for (const Argument argument : args())
    if (argument.name().empty())
      unnamed.push_back(argument.value());
  return positional_at(unnamed, index, *this);
}

Expr Attribute::word(Text word) const {
  for (const Argument argument : args())
    if (argument.name().empty() && label_of(argument) == word)
      return argument.value();
  return {};
}

Attribute Attribute::only(std::initializer_list<Text> names) const {
  require_known(args(), names);
  return *this;
}

Attribute detail::find_attribute(Node owner, Text name) {
  for (const Attribute attribute : List<Attribute>(owner.get("attributes")))
    if (attribute.name() == name)
      return attribute;
  return {};
}

List<Parameter> Function::params() const {
  List<Parameter> all;
  const List<Node> given(get("params"));
  const auto name_of = [](Node it) {
    return detail::is_text(it) ? it.text() : it.text("name");
  };
  const Text receiver = text("receiver");
  if (!receiver.empty() && (given.empty() || name_of(given[0]) != "self")) {
    const Type own = type::named("Self");
    all.push_back(
        {"self", receiver[0] == '&'
                     ? type::ref(own, receiver.substr(0, 5) == "&mut ")
                     : own});
  }
  std::size_t count = 0;
  for (const Node it : given) {
    if (!detail::is_text(it))
      all.push_back(Parameter(it));
    else if (it.text() == "self")
      all.push_back({"self", {}});
    else
      all.push_back(Parameter(Node::from_members(
          {{"name", from_text("arg" + std::to_string(count++))},
           {"type", it}})));
  }
  return all;
}

List<Function> Trait::requirements() const {
  const List<Node> path(get("path"));
  List<Function> given(get("requirements"));
  if (path.empty())
    return given;
  const Text trait = path[path.size() - 1].text();
  List<Function> all;
  for (const Function function : given) {
    List<Node> params;
    for (const Parameter parameter : function.params())
      params.push_back(with_self_for(trait, parameter, "type"));
    all.push_back(Function(with_self_for(trait, function, "returnType")
                               .with("params", from_list(params))
                               .with("receiver", {})));
  }
  return all;
}

Path Target::path() const {
  List<Node> names;
  // cosmo0's path is the name of a file that it made up, which no code can use.
  for (const Node name : List<Node>(get("modulePath")))
    if (name.text().find('.') == Text::npos)
      names.push_back(name);
  names.push_back(require("name"));
  return Path(from_list(names));
}

Arguments Arguments::only(std::initializer_list<Text> names) const {
  require_known(named(), names);
  return *this;
}

Arguments Arguments::exactly(std::size_t count) const {
  if (!named().empty())
    mismatch({"unexpected argument `", named()[0].name(), "`"}, named()[0]);
  if (positional().size() != count)
    mismatch({"expected ", std::to_string(count),
              count == 1 ? " argument" : " arguments", ", but found ",
              std::to_string(positional().size())},
             {});
  return *this;
}

Expr Arguments::find(Text name) const { return find_named(named(), name); }

Expr Arguments::at(Text name) const {
  return required(find(name), name, *this);
}

Expr Arguments::at(std::size_t index) const {
  return positional_at(positional(), index, *this);
}

Arguments Input::args() const {
  return Arguments(payload() ? of_kind(payload(), "args", "arguments")
                             : Node());
}

List<Expr> Input::block() const {
  return List<Expr>(of_kind(payload(), "block", "a block").get("statements"));
}

List<Part> Input::parts() const {
  return List<Part>(of_kind(payload(), "template", "a template").get("parts"));
}

Target Input::target() const { return Target(require("target")); }

Trait Input::trait() const { return Trait(require("selectedTrait")); }

Node Input::site() const {
  if (span())
    return *this;
  return get(payload().span() ? "payload" : "target");
}

Text Input::fresh(Text hint) const {
  // FNV-1a of the canonical form, which two compilers agree on.
  static const std::uint64_t digest = [this] {
    std::uint64_t hash = 0xCBF29CE484222325;
    for (const unsigned char byte : json())
      hash = (hash ^ byte) * 0x100000001B3;
    return hash;
  }();
  static std::atomic<unsigned> count;
  std::string suffix;
  for (int shift = 60; shift >= 16; shift -= 4)
    suffix += "0123456789abcdef"[digest >> shift & 15];
  std::string stem =
      !hint.empty() && hint[0] >= '0' && hint[0] <= '9' ? "_" : "";
  for (const char letter : hint)
    stem += is_name_letter(letter) ? letter : '_';
  return detail::join({stem, "__", suffix, "_", std::to_string(count++)});
}

} // namespace v1
} // namespace cosmo
