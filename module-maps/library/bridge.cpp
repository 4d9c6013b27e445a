// The C functions behind cosmo/macros.cos. Cosmo has no overloads or templates,
// so every node crosses as a handle, which also says what sort of node it is.

#include "tree.hpp"

#include <algorithm>

namespace cosmo {
inline namespace v1 {
namespace bridge {

using detail::Hole;
using Sort = Hole::Sort;

// What a handle points to. It lasts until the process ends.
struct Cell {
  template <class Value> Cell(const Value &value) : hole(value) {}

  Node node() const { return hole.node; }
  Text text() const { return hole.node.text(); }

  Hole hole;
  // In a sequence, the values before this one.
  const Cell *earlier = nullptr;
  Output *output = nullptr;
};

const Cell &cell_at(std::size_t handle) {
  static const Cell nothing{Node()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Cosmo has no opaque pointer.
  return handle ? *reinterpret_cast<const Cell *>(handle) : nothing;
}

std::size_t handle_of(const Cell &cell) {
  return reinterpret_cast<std::size_t>(new Cell(cell));
}

// The values that `with` has added, first to last.
std::vector<Hole> sequence(const Cell &last) {
  std::vector<Hole> values;
  for (const Cell *at = &last; at->earlier; at = at->earlier)
    values.push_back(at->hole);
  std::reverse(values.begin(), values.end());
  return values;
}

Cell with(const Cell &earlier, const Cell &value) {
  Cell longer = value;
  longer.earlier = &earlier;
  return longer;
}

Cell list(const Cell &last, const Cell &) { return sequence(last); }

Cell item(const Cell &list, const Cell &index) {
  return Hole(list.hole.sort,
              list.node().items().node(Expr(index.node()).as_int()));
}

Node quoted(Text form, const Cell &text, const Cell &last) {
  const std::vector<Hole> holes = sequence(last);
  return detail::fill_with(form, {text.text(), "", 0, 0}, holes.data(),
                           holes.size());
}

Cell output_of(const Cell &first, const Cell &) {
  Cell made{Node()};
  made.output = new Output;
  if (first.hole.sort == Sort::Declaration)
    made.output->declare(Declaration(first.node()));
  else
    made.output->expression(Expr(first.node()));
  return made;
}

Cell implement(const Cell &input, const Cell &methods) {
  return decl::impl(Input(input.node()),
                    methods.hole.is_list
                        ? List<Function>(methods.node())
                        : List<Function>{Function(methods.node())});
}

Cell report(Output &(Output::*add)(Text, Node), const Cell &output,
            const Cell &place) {
  (output.output->*add)(place.earlier->text(), place.node());
  return output;
}

bool is_attribute(const Cell &cell) {
  return cell.hole.sort == Sort::Attribute;
}

Cell argument_at(const Cell &owner, const Cell &index) {
  const auto at = static_cast<std::size_t>(Expr(index.node()).as_int());
  return is_attribute(owner) ? Attribute(owner.node()).at(at)
                             : Arguments(owner.node()).at(at);
}

Cell find_argument(const Cell &owner, const Cell &name) {
  return is_attribute(owner) ? Attribute(owner.node()).find(name.text())
                             : Arguments(owner.node()).find(name.text());
}

Cell name_of(const Cell &named, const Cell &) {
  if (named.hole.sort == Sort::Type)
    return Type(named.node()).name();
  return is_attribute(named) ? Attribute(named.node()).name()
                             : named.node().text("name");
}

Cell fail(const Cell &place, const Cell &message) {
  throw Error(message.text(), place.node());
}

struct Method {
  Text name;
  Cell (*apply)(const Cell &, const Cell &);
};

// In `call`, the subject is `it`, and the argument `given`.
#define COSMO_METHOD(name, call)                                               \
  {name, [](const Cell &it, [[maybe_unused]] const Cell &given) -> Cell {      \
     return call;                                                              \
   }}
#define COSMO_GETTER(Class, name) COSMO_METHOD(#name, Class(it.node()).name())
#define COSMO_BY_TEXT(Class, name)                                             \
  COSMO_METHOD(#name, Class(it.node()).name(given.text()))
#define COSMO_CHANGE(name, argument)                                           \
  COSMO_METHOD(#name, (it.output->name(argument), it))

constexpr Method Methods[] = {
    {"with", with},
    {"list", list},
    {"item", item},
    {"output", output_of},
    {"impl", implement},
    {"at", argument_at},
    {"find", find_argument},
    {"name", name_of},
    {"fail", fail},
    COSMO_METHOD("is_present", int(bool(it.node()))),
    COSMO_METHOD("located_at",
                 Hole(it.hole.sort, Expr(it.node()).located_at(given.node()))),
    COSMO_METHOD("exactly",
                 Arguments(it.node()).exactly(Expr(given.node()).as_int())),
    COSMO_METHOD("as_name", Expr(it.node()).as_name().dotted()),
    COSMO_METHOD("as_bool", int(Expr(it.node()).as_bool())),
    COSMO_METHOD("string", expr::string(it.text())),
    COSMO_METHOD("arm", Arm(Pattern(it.node()), Expr(given.node()))),
    COSMO_METHOD("quote_expr", Expr(quoted("expr", it, given))),
    COSMO_METHOD("quote_type", Type(quoted("type", it, given))),
    COSMO_METHOD("quote_pattern", Pattern(quoted("pattern", it, given))),
    COSMO_METHOD("quote_decl", Declaration(quoted("decl", it, given))),
    COSMO_METHOD("cxx_type", cxx::type(it.text())),
    COSMO_METHOD("cxx_value", cxx::value(it.text())),
    COSMO_METHOD("cxx_lookup", cxx::lookup(it.text())),
    COSMO_METHOD("error", report(&Output::error, it, given)),
    COSMO_METHOD("warning", report(&Output::warning, it, given)),
    COSMO_METHOD("note", report(&Output::note, it, given)),
    COSMO_CHANGE(expression, Expr(given.node())),
    COSMO_CHANGE(declare, Declaration(given.node())),
    COSMO_CHANGE(consume, Attribute(given.node())),
    COSMO_CHANGE(consume_all, Target(given.node())),
    COSMO_CHANGE(code, given.text()),
    COSMO_BY_TEXT(Node, get),
    COSMO_BY_TEXT(Attribute, word),
    COSMO_BY_TEXT(Target, attribute),
    COSMO_BY_TEXT(Input, fresh),
    COSMO_BY_TEXT(Input, read),
    COSMO_GETTER(Node, kind),
    COSMO_GETTER(Input, args),
    COSMO_GETTER(Input, block),
    COSMO_GETTER(Input, parts),
    COSMO_GETTER(Input, target),
    COSMO_GETTER(Input, trait),
    COSMO_GETTER(Arguments, positional),
    COSMO_GETTER(Arguments, receiver),
    COSMO_GETTER(Expr, as_string),
    COSMO_GETTER(Expr, as_int),
    COSMO_GETTER(Part, literal),
    COSMO_GETTER(Part, format),
    COSMO_GETTER(Part, hole),
    COSMO_GETTER(Target, attributes),
    COSMO_GETTER(Target, fields),
    COSMO_GETTER(Target, variants),
    COSMO_GETTER(Target, functions),
    COSMO_GETTER(Trait, requirements),
    COSMO_GETTER(Function, params),
    COSMO_GETTER(Function, return_type),
    COSMO_GETTER(Field, type),
    COSMO_GETTER(Field, default_value),
    COSMO_GETTER(Type, spelling),
    COSMO_GETTER(Type, arguments),
};

#undef COSMO_METHOD
#undef COSMO_GETTER
#undef COSMO_BY_TEXT
#undef COSMO_CHANGE

extern "C" {

std::size_t cosmo_macro_apply(const char *name, std::size_t size,
                              std::size_t subject, std::size_t argument) {
  for (const Method &method : Methods)
    if (method.name == Text(name, size))
      return handle_of(method.apply(cell_at(subject), cell_at(argument)));
  throw Error(detail::join({"there is no method `", Text(name, size), "`"}));
}

std::size_t cosmo_macro_text(const char *bytes, std::size_t size) {
  return handle_of(Text(bytes, size));
}

std::size_t cosmo_macro_integer(std::int64_t value) { return handle_of(value); }

std::size_t cosmo_macro_count(std::size_t value) { return handle_of(value); }

const char *cosmo_macro_bytes(std::size_t text) {
  return cell_at(text).text().data();
}

// The bytes of a text, or the items of a list.
std::size_t cosmo_macro_size(std::size_t value) {
  const Node node = cell_at(value).node();
  return detail::is_text(node) ? node.text().size() : node.items().size();
}

// An integer literal's value, or that of a number in a record.
std::int64_t cosmo_macro_number(std::size_t value) {
  const Cell &cell = cell_at(value);
  return cell.hole.sort == Sort::Expr ? Expr(cell.node()).as_int()
                                      : cell.node().number();
}

} // extern "C"

} // namespace bridge

Output detail::expand_in_cosmo(const Input &input,
                               std::size_t (*expand)(std::size_t)) {
  const Output *output =
      bridge::cell_at(expand(bridge::handle_of(Node(input)))).output;
  if (!output)
    throw Error("the macro's output did not come from `macro_output()`");
  return *output;
}

} // namespace v1
} // namespace cosmo
