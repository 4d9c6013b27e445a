// The macro library's dealings with cosmo-eval: the call, its output, and
// its questions.

#include "../adapter.hpp"
#include "tree.hpp"

namespace cosmo {
inline namespace v1 {
namespace {

// A process runs one entry, once.
__cosmo_eval::__host *the_host;
Node the_site;

Node remark(Text message, Node at) {
  return Node::from_members({{"message", detail::authors_text(message)},
                             {"span", (at.span() ? at : the_site).span()}});
}

// Ends a run that has to be made again. The host knows, so no harm comes of a
// provider that catches this.
struct Pending {};

using detail::ask_host;

template <class Answer, class Subject>
List<Answer> ask_compiler(Text kind, const List<Subject> &subjects,
                          Text field) {
  if (subjects.empty())
    return {};
  List<Node> queries;
  for (const Subject subject : subjects) {
    if (!subject)
      detail::mismatch({"`", kind, "` was asked about nothing"}, {});
    queries.push_back(Node::from_members({{kind, subject}}));
  }
  const Node answers =
      detail::parse(ask_host("host", Node::from_list(queries)));
  if (!answers)
    throw Pending();
  List<Answer> found;
  for (const Node answer : List<Node>(answers)) {
    if (answer.get("error"))
      throw Error(answer.text("error"), subjects[found.size()]);
    found.push_back(Answer(answer.require(field)));
  }
  return found;
}

Text ask_about_path(Text kind, Text path) {
  const Text answer = ask_host(kind, Node::from_text(path));
  if (answer[0] != '\0')
    throw Error(answer);
  return answer.substr(1);
}

Node ask_one(std::initializer_list<Node::Member> query) {
  const Node answer = cxx::ask({Node::from_members(query)})[0];
  if (answer.get("error"))
    throw Error(answer.text("error"));
  return answer;
}

} // namespace

Text detail::ask_host(Text kind, Node subject) {
  if (!the_host)
    throw Error("only a macro entry can quote, or ask for facts");
  const Text question = Node::from_members({{kind, subject}}).json();
  std::size_t size = 0;
  const char *text = the_host->__ask(question.data(), question.size(), &size);
  return {text, size};
}

Type Input::type_of(Expr expression) const {
  return type_of(List<Expr>{expression})[0];
}

List<Type> Input::type_of(const List<Expr> &expressions) const {
  return ask_compiler<Type>("typeOf", expressions, "type");
}

Target Input::declaration_of(Type type) const {
  return declaration_of(List<Type>{type})[0];
}

List<Target> Input::declaration_of(const List<Type> &types) const {
  return ask_compiler<Target>("declarationOf", types, "target");
}

Text Input::read(Text path) const { return ask_about_path("read", path); }

List<Node> Input::names_in(Text folder) const {
  List<Node> names;
  for (Text rest = ask_about_path("list", folder); !rest.empty();) {
    const Text name = rest.substr(0, rest.find('\0'));
    names.push_back(Node::from_text(name));
    rest.remove_prefix(name.size() + 1);
  }
  return names;
}

Output &Output::expression(Expr expression) {
  expression_ = expression;
  return *this;
}

Output &Output::declare(Declaration declaration) {
  declarations_.push_back(declaration);
  return *this;
}

Output &Output::consume(Attribute attribute) {
  if (attribute)
    consumed_.push_back(attribute);
  return *this;
}

Output &Output::consume(const List<Attribute> &attributes) {
  for (const Attribute attribute : attributes)
    consume(attribute);
  return *this;
}

Output &Output::consume_all(Target target) {
  consume(target.attributes());
  for (const Text members : {"fields", "variants", "functions"})
    for (const Node member : List<Node>(target.get(members)))
      consume(List<Attribute>(member.get("attributes")));
  return *this;
}

Output &Output::code(Text code) {
  std::size_t after = diagnostics_.size();
  while (after > 0 && !diagnostics_[after - 1].get("severity"))
    --after;
  if (after == 0)
    throw Error("`code` needs an error or a warning before it");
  List<Node> changed;
  for (const Node item : diagnostics_)
    changed.push_back(changed.size() + 1 == after
                          ? item.with("code", detail::authors_text(code))
                          : item);
  diagnostics_ = changed;
  return *this;
}

Output &Output::error(Text message, Node at) {
  has_errors_ = true;
  return report("error", message, at);
}

Output &Output::warning(Text message, Node at) {
  return report("warning", message, at);
}

// A note waits in the list, with no severity, until the output is written.
Output &Output::note(Text message, Node at) {
  if (diagnostics_.empty())
    return report("note", message, at);
  diagnostics_.push_back(remark(message, at));
  return *this;
}

Output &Output::summary(Text line) {
  summary_.push_back(detail::authors_text(line));
  return *this;
}

Output &Output::bind(Text support) {
  bindings_.push_back(Node::from_text(support));
  return *this;
}

Output &Output::report(Text severity, Text message, Node at) {
  diagnostics_.push_back(
      remark(message, at).with("severity", Node::from_text(severity)));
  return *this;
}

void Output::cosmo_eval_adapt(void *host, Output (*entry)(const Input &)) {
  the_host = static_cast<__cosmo_eval::__host *>(host);
  Output output;
  Node record;
  try {
    Text text(the_host->__input, the_host->__input_size);
    if (text.substr(0, 3) == "\xEF\xBB\xBF")
      text.remove_prefix(3);
    record = detail::parse(text.empty() ? "{}" : text);
    const Input input(record);
    the_site = input.site();
    output = entry(input);
  } catch (const Pending &) {
    return;
  } catch (const detail::AccessError &error) {
    const Node at = error.at();
    output.error(error.message(),
                 at.span() || !at ? at : detail::placed_around(record, at));
  } catch (const Error &error) {
    output.error(error.message(), error.at());
    if (!error.code().empty())
      output.code(error.code());
  }

  List<Node> diagnostics;
  const List<Node> &flat = output.diagnostics_;
  for (std::size_t at = 0; at < flat.size();) {
    const Node diagnostic = flat[at++];
    List<Node> notes;
    while (at < flat.size() && !flat[at].get("severity"))
      notes.push_back(flat[at++]);
    diagnostics.push_back(diagnostic.with(
        "notes", notes.empty() ? Node() : Node::from_list(notes)));
  }
  const auto list = Node::from_list;
  const Text json =
      Node::from_members({{"generatedExpr", output.expression_},
                          {"generatedDeclarations", list(output.declarations_)},
                          {"consumedAttributes", list(output.consumed_)},
                          {"diagnostics", list(diagnostics)},
                          {"generatedSourceSummary", list(output.summary_)},
                          {"nativeSupportBindings", list(output.bindings_)}})
          .json();
  the_host->__give(__cosmo_eval::__macro, json.data(), json.size());
}

namespace cxx {

Type type(Text name) {
  return Type(ask_one({{"type", Node::from_text(name)}}));
}

Text value(Text expression) {
  return ask_one({{"value", Node::from_text(expression)}}).text("value");
}

Node call(Text function, std::initializer_list<Text> argument_types) {
  return ask_one(
      {{"call", Node::from_text(function)}, {"args", Path(argument_types)}});
}

List<Entity> lookup(Text name) {
  return List<Entity>(
      ask_one({{"lookup", Node::from_text(name)}}).get("declarations"));
}

List<Entity> members(Text scope, Text prefix, Text header) {
  const Node answer = ask_one({{"members", Node::from_text(scope)},
                               {"prefix", Node::from_text(prefix)},
                               {"header", Node::from_text(header)}});
  return List<Entity>(answer.get("declarations"));
}

Expression expr(Text text, std::initializer_list<Variable> variables) {
  Node types = Node::from_members({});
  for (const Variable &variable : variables)
    types = types.with(variable.name, Node::from_text(variable.type));
  return Expression(
      ask_one({{"expr", Node::from_text(text)}, {"variables", types}}));
}

Shape shape(Text type) {
  return Shape(ask_one({{"shape", Node::from_text(type)}}));
}

Node query(Text kind, Text text) {
  return Node::from_members({{kind, Node::from_text(text)}});
}

List<Node> ask(const List<Node> &queries) {
  return List<Node>(detail::parse(ask_host("facts", Node::from_list(queries))));
}

} // namespace cxx

} // namespace v1
} // namespace cosmo
