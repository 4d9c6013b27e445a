// Quoting. The host parses each text once, with the grammar in src/syntax, and
// this fills the holes of the tree that comes back. Parts without a hole are
// shared, and no value is ever parsed.

#include "tree.hpp"

#include <atomic>

namespace cosmo {
inline namespace v1 {
namespace {

using detail::Hole;
using detail::Tree;
using Sort = Hole::Sort;

// A text that has been parsed.
struct Template {
  Text form;
  Text text;
  Node tree;
  const Template *next;
};

Node number_node(std::size_t number) {
  return detail::parse(detail::keep(std::to_string(number)));
}

Node describe(Text form, const quote::Source &source) {
  return Node::from_members({{"form", Node::from_text(form)},
                             {"text", detail::authors_text(source.text)},
                             {"file", Node::from_text(source.file)},
                             {"line", number_node(source.line)},
                             {"column", number_node(source.column)}});
}

std::atomic<const Template *> &bucket_of(Text text) {
  constexpr std::size_t Buckets = 256;
  static std::atomic<const Template *> buckets[Buckets];
  return buckets[std::hash<Text>()(text) % Buckets];
}

Node parsed(Text form, const quote::Source &source) {
  for (const Template *known = bucket_of(source.text); known;
       known = known->next)
    if (known->form == form && known->text == source.text)
      return known->tree;
  // The host may add others that this provider has used. The last is this one.
  Node tree;
  for (const Node item : List<Node>(
           detail::parse(detail::ask_host("quote", describe(form, source))))) {
    const List<Node> parts(item);
    auto &bucket = bucket_of(parts[1].text());
    tree = parts[2];
    // If two threads get here at once, one's template is only asked for again.
    bucket = new Template{parts[0].text(), parts[1].text(), tree, bucket};
  }
  return tree;
}

// One node of a hole's value.
struct Value {
  Sort sort;
  Node node;

  bool is(Sort wanted, Text kind) const {
    return sort == wanted && !detail::is_text(node) && node.kind() == kind;
  }
};

// A plain `Node` says by its shape what it is.
Sort sort_by_shape(Node node) {
  if (detail::is_text(node))
    return Sort::Name;
  if (node.tree()->kind == Tree::Kind::List)
    return Sort::Path;
  const Text kind = node.kind();
  if (kind == "named" || kind == "applied" || kind == "ref")
    return Sort::Type;
  return kind.empty() ? Sort::Record : Sort::Expr;
}

// Each of these gives nothing for a value that cannot stand in that place.

Node as_path(Value value) {
  if (value.sort == Sort::Name)
    return Path({value.node.text()});
  // A type parameter.
  if (value.sort == Sort::Record && value.node.get("name"))
    return Path({value.node.text("name")});
  if (value.sort == Sort::Type)
    return Type(value.node).as_tree().get("path");
  if (value.is(Sort::Expr, "name"))
    return value.node.get("path");
  return value.sort == Sort::Path ? value.node : Node();
}

Node as_name(Value value) {
  if (value.sort == Sort::Name)
    return value.node;
  const List<Node> path(as_path(value));
  return path.size() == 1 ? path[0] : Node();
}

Node as_type(Value value) {
  if (value.sort == Sort::Type)
    return Type(value.node).as_tree();
  const Node path = as_path(value);
  return path ? type::named(Path(path)) : Node();
}

Node as_expr(Value value) {
  if (value.sort == Sort::Expr)
    return value.node;
  if (value.sort == Sort::Type)
    return expr::type_constructor(Type(value.node));
  const bool is_name = value.sort == Sort::Name || value.sort == Sort::Path;
  return is_name ? expr::name(Path(as_path(value))) : Node();
}

Node as_pattern(Value value) {
  if (value.sort == Sort::Pattern)
    return value.node;
  if (const Node name = as_name(value))
    return name.text() == "_" ? pattern::wildcard()
                              : pattern::binding(name.text());
  const Expr expression(as_expr(value));
  const Text kind = expression.kind();
  if (kind == "name" || kind == "select" || kind == "variantConstructor")
    return pattern::variant(expression);
  for (const Text literal :
       {"int", "float", "string", "ascii", "rune", "bool", "unit"})
    if (kind == literal)
      return expression;
  return {};
}

Node as_argument(Value value) {
  if (value.sort == Sort::Argument)
    return value.node;
  const Node expression = as_expr(value);
  return expression ? Argument(Expr(expression)) : Node();
}

Node as_parameter(Value value) {
  if (value.sort == Sort::Field) {
    const Field field(value.node);
    return Parameter(field.name(), field.type(), field.default_value());
  }
  if (value.sort == Sort::Name)
    return Parameter(value.node.text(), {});
  return value.sort == Sort::Parameter ? value.node : Node();
}

Node as_variant_field(Value value) {
  if (value.sort == Sort::Field)
    return value.node;
  const Node type = as_type(value);
  return type ? Node::from_members({{"type", type}}) : Node();
}

Node as_method(Value value) {
  const bool is_function =
      value.sort == Sort::Function || value.is(Sort::Declaration, "function");
  return is_function ? decl::function(Function(value.node)) : Node();
}

Node as_member_field(Value value) {
  if (!value.is(Sort::Declaration, "value"))
    return value.sort == Sort::Field ? value.node : Node();
  const Node node = value.node;
  const Node is_mutable =
      node.get("mutable").is_true() ? node.get("mutable") : Node();
  return node.with("kind", {})
      .with("mutable", is_mutable)
      .with("default", node.get("init"))
      .with("init", {});
}

Node as_member_function(Value value) {
  const Node method = as_method(value);
  return method ? method.with("kind", {}) : method;
}

Node as_declaration(Value value) {
  return value.sort == Sort::Declaration ? value.node : as_method(value);
}

Node as_reference(Value value) {
  return value.sort == Sort::Type ? as_type(value) : as_path(value);
}

Node as_type_parameter(Value value) {
  return value.sort == Sort::Record ? value.node : as_name(value);
}

template <Sort Wanted> Node as_it_is(Value value) {
  return value.sort == Wanted || value.sort == Sort::Record ? value.node
                                                            : Node();
}

// A kind of place that a hole can stand in.
struct Slot {
  Text name;
  Text wanted;
  Node (*convert)(Value);
};

constexpr Slot Slots[] = {
    {"expr", "an expression", as_expr},
    {"name", "a name", as_name},
    {"argument", "an argument", as_argument},
    {"statement", "a statement", as_expr},
    {"discarded", "a statement", as_expr},
    {"type", "a type", as_type},
    {"path", "a path", as_path},
    {"pattern", "a pattern", as_pattern},
    {"arm", "an arm", as_it_is<Sort::Arm>},
    {"parameter", "a parameter", as_parameter},
    {"typeParameter", "a type parameter", as_type_parameter},
    {"reference", "a path or a type", as_reference},
    {"method", "a function", as_method},
    {"field", "a field", as_variant_field},
    {"memberField", "a member", as_member_field},
    {"memberVariant", "a member", as_it_is<Sort::Variant>},
    {"memberFunction", "a member", as_member_function},
    {"attribute", "an attribute", as_it_is<Sort::Attribute>},
    {"declaration", "a declaration", as_declaration},
    {"text", "a text", as_it_is<Sort::Name>},
};

// In the order of `Sort`.
constexpr Text SortNames[] = {
    "a node",  "a record",  "a text",        "a path",      "an expression",
    "a type",  "a pattern", "a declaration", "an argument", "a parameter",
    "a field", "a variant", "a function",    "an arm",      "an attribute"};

bool is_member(Value value) {
  return value.sort == Sort::Variant || as_member_field(value) ||
         as_method(value);
}

bool is_hole(Node node) {
  const Tree *tree = node.tree();
  return tree->keys && tree->size > 0 && tree->keys[0] == "$";
}

// One call's filling of one template.
class Filler {
public:
  Filler(Text form, const quote::Source &source, const Hole *values,
         std::size_t count)
      : form_(form), source_(source), values_(values), count_(count) {}

  Node fill(Node node) const {
    if (is_hole(node))
      return fill_hole(node);
    if (node.tree()->kind == Tree::Kind::List)
      return fill_list(node);
    return node.tree()->kind == Tree::Kind::Object ? fill_record(node) : node;
  }

private:
  Node fill_record(Node record) const {
    const Tree &tree = *record.tree();
    Node filled = record;
    for (std::size_t at = 0; at < tree.size; ++at) {
      const Node field = fill(tree.items[at]);
      if (field.tree() != tree.items[at].tree())
        filled = filled.with(tree.keys[at], field);
    }
    // `Box[$0]`, with an empty list, is `Box`.
    const bool has_lost_arguments = filled.tree() != &tree &&
                                    filled.kind() == "applied" &&
                                    filled.get("args").items().empty();
    return has_lost_arguments ? filled.get("base") : filled;
  }

  Node fill_list(Node list) const {
    List<Node> filled;
    bool has_changed = false;
    for (const Node item : List<Node>(list)) {
      if (is_hole(item))
        splice(item, filled);
      else
        filled.push_back(fill(item));
      has_changed = has_changed || is_hole(item) ||
                    filled[filled.size() - 1].tree() != item.tree();
    }
    return has_changed ? Node::from_list(filled) : list;
  }

  Node fill_hole(Node hole) const {
    const Hole &given = value_of(hole);
    if (given.is_list)
      refuse(hole, "a list");
    if (!given.node && hole.get("optional"))
      return {};
    return convert(hole, value(hole, given.sort, given.node));
  }

  void splice(Node hole, List<Node> &list) const {
    const Hole &given = value_of(hole);
    const Text slot = hole.text("as");
    const List<Node> nodes =
        given.is_list ? List<Node>(given.node) : List<Node>{given.node};
    std::size_t left = nodes.size();
    for (const Node node : nodes) {
      const Value item = value(hole, given.sort, node);
      const bool is_last = --left == 0;
      if (slot.substr(0, 6) == "member" && is_member(item) &&
          !slot_of(hole).convert(item))
        continue;
      const Node converted = convert(hole, item);
      if (slot == "path")
        for (const Node name : List<Node>(converted))
          list.push_back(name);
      else if (slot == "discarded" && is_last && has_value(converted))
        list.push_back(expr::statement(Expr(converted)));
      else if (slot == "typeParameter")
        add_type_parameter(converted, hole, list);
      else
        list.push_back(converted);
    }
  }

  // Mirrors `VALUELESS_KINDS` in src/syntax/expression.rs.
  static bool has_value(Node statement) {
    for (const Text kind : {"local", "localAlias", "assign", "loop", "for",
                            "return", "break", "continue", "statement"})
      if (statement.kind() == kind)
        return false;
    return true;
  }

  // `$0 <: Trait` bounds each of the hole's parameters that is a type. Cosmo
  // spells a second bound by repeating the name.
  void add_type_parameter(Node parameter, Node hole, List<Node> &list) const {
    const Node name =
        detail::is_text(parameter) ? parameter : parameter.get("name");
    const Type annotation(parameter.get("type"));
    const bool is_value = annotation && annotation.spelling() != "Type";
    const bool gains = !is_value && (hole.get("type") || hole.get("bound"));
    if (!gains || parameter.get("bound"))
      list.push_back(parameter);
    if (!gains)
      return;
    Node added = Node::from_members({{"name", name}});
    for (const Text key : {"type", "bound"})
      if (hole.get(key))
        added = added.with(key, fill(hole.get(key)));
    list.push_back(added);
  }

  Value value(Node hole, Sort sort, Node node) const {
    if (!node)
      refuse(hole, "nothing");
    return {sort == Sort::Unknown ? sort_by_shape(node) : sort, node};
  }

  Node convert(Node hole, Value given) const {
    const Node converted = slot_of(hole).convert(given);
    if (!converted)
      refuse(hole, SortNames[static_cast<int>(given.sort)]);
    return converted;
  }

  static const Slot &slot_of(Node hole) {
    const Text name = hole.text("as");
    const Slot *slot = Slots;
    while (slot->name != name)
      ++slot;
    return *slot;
  }

  const Hole &value_of(Node hole) const {
    const auto index = static_cast<std::size_t>(hole.get("$").number());
    if (index >= count_)
      fail(hole, "has no value; the first after the text is `$0`");
    return values_[index];
  }

  [[noreturn]] void refuse(Node hole, Text found) const {
    fail(hole, detail::join({"stands for ", slot_of(hole).wanted,
                             ", but was given ", found}));
  }

  // The host ends the call, with an error at the provider's line.
  [[noreturn]] void fail(Node hole, Text why) const {
    const Text message = detail::join({"`$", hole.get("$").json(), "` ", why});
    const Node fault = Node::from_members(
        {{"offset", hole.get("at")}, {"message", Node::from_text(message)}});
    detail::ask_host("quote", describe(form_, source_).with("fault", fault));
    throw Error(message);
  }

  Text form_;
  const quote::Source &source_;
  const Hole *values_;
  std::size_t count_;
};

} // namespace

Hole::Hole(Text name) : sort(Sort::Name), node(authors_text(name)) {}

Node detail::fill(Text form, const quote::Source &source,
                  std::initializer_list<Hole> values) {
  return fill_with(form, source, values.begin(), values.size());
}

Node detail::fill_with(Text form, const quote::Source &source,
                       const Hole *values, std::size_t count) {
  return Filler(form, source, values, count).fill(parsed(form, source));
}

} // namespace v1
} // namespace cosmo
