// `t.emit("a + 1")` expands to that text, and a derive to the methods in its
// fields' `@method`.

#include <cosmo/macro.hpp>

cosmo::Output cosmo_eval_entry(const cosmo::Input &input) {
  using namespace cosmo;
  if (input.payload())
    return quote::expr(input.args().at(0).as_string());
  Output output;
  List<Function> methods;
  for (const Field field : input.target().fields()) {
    if (const Attribute method = field.attribute("method")) {
      output.consume(method);
      methods.push_back(quote::decl(method.at(0).as_string()));
    }
  }
  output.consume(input.target().attributes());
  return output.declare(decl::impl(input, methods));
}
