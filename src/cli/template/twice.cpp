#include <cosmo/macro.hpp>

// Expands `twice(x)` to `x + x`.
cosmo::Output cosmo_eval_entry(const cosmo::Input &input) {
  const cosmo::Expr value = input.args().exactly(1).at(0);
  return cosmo::quote::expr("$0 + $0", value);
}
