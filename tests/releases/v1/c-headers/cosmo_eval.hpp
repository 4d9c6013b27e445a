// Owning C++ wrappers for cosmo_eval.h, which documents each call.

#ifndef COSMO_EVAL_HPP
#define COSMO_EVAL_HPP

#include "cosmo_eval.h"

#include <memory>
#include <stdexcept>
#include <string>

namespace cosmo_eval {

class CancelToken {
public:
  void cancel() const { cosmo_eval_token_cancel(get()); }
  cosmo_eval_token *get() const { return token_.get(); }

private:
  std::unique_ptr<cosmo_eval_token, void (*)(cosmo_eval_token *)> token_{
      cosmo_eval_token_new(), cosmo_eval_token_free};
};

// Throws `std::runtime_error` for bad options or a bad config.
class Evaluator {
public:
  explicit Evaluator(const std::string &options_json = "{}") {
    char *error = nullptr;
    evaluator_.reset(cosmo_eval_open(options_json.c_str(), &error));
    if (!evaluator_)
      throw std::runtime_error(take(error));
  }

  std::string evaluate(const std::string &request_json,
                       const CancelToken &token = {}) const {
    return take(cosmo_eval_evaluate_cancellable(
        evaluator_.get(), request_json.c_str(), token.get()));
  }

  std::string warm(const std::string &contexts_json = "[]",
                   const CancelToken &token = {}) const {
    return take(
        cosmo_eval_warm(evaluator_.get(), contexts_json.c_str(), token.get()));
  }

  std::string providers() const {
    char *error = nullptr;
    char *list = cosmo_eval_providers(evaluator_.get(), &error);
    if (!list)
      throw std::runtime_error(take(error));
    return take(list);
  }

private:
  static std::string take(char *text) {
    const std::unique_ptr<char, void (*)(char *)> owned(text, cosmo_eval_free);
    return text;
  }

  std::unique_ptr<cosmo_eval_evaluator, void (*)(cosmo_eval_evaluator *)>
      evaluator_{nullptr, cosmo_eval_close};
};

} // namespace cosmo_eval

#endif
