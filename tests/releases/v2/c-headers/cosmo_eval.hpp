// Owning C++ wrappers for cosmo_eval.h, which documents each call.

#ifndef COSMO_EVAL_HPP
#define COSMO_EVAL_HPP

#include "cosmo_eval.h"

#include <exception>
#include <functional>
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

// What a callback throws is thrown again once the call has ended.
struct Hooks {
  const CancelToken *token = nullptr;
  std::function<void(const std::string &progress_json)> on_progress;
  std::function<std::string(size_t request, const std::string &query_json)>
      on_host_query;
};

namespace detail {

// The C hooks of one call.
class BoundHooks {
public:
  explicit BoundHooks(const Hooks &hooks) : hooks_(hooks) {
    if (hooks.token)
      cosmo_eval_hooks_set_token(get(), hooks.token->get());
    if (hooks.on_progress)
      cosmo_eval_hooks_on_progress(get(), progress, this);
    if (hooks.on_host_query)
      cosmo_eval_hooks_on_host_query(get(), host_query, this);
  }

  cosmo_eval_hooks *get() const { return bound_.get(); }

  std::string unless_thrown(std::string result) const {
    if (thrown_)
      std::rethrow_exception(thrown_);
    return result;
  }

private:
  static void progress(void *data, const char *progress_json) {
    auto &self = *static_cast<BoundHooks *>(data);
    try {
      self.hooks_.on_progress(progress_json);
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
  }

  static const char *host_query(void *data, size_t request,
                                const char *query_json) {
    auto &self = *static_cast<BoundHooks *>(data);
    try {
      self.answer_ = self.hooks_.on_host_query(request, query_json);
      return self.answer_.c_str();
    } catch (...) {
      self.thrown_ = std::current_exception();
      return nullptr;
    }
  }

  const Hooks &hooks_;
  std::string answer_;
  std::exception_ptr thrown_;
  std::unique_ptr<cosmo_eval_hooks, void (*)(cosmo_eval_hooks *)> bound_{
      cosmo_eval_hooks_new(), cosmo_eval_hooks_free};
};

} // namespace detail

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

  std::string evaluate_with(const std::string &request_json,
                            const Hooks &hooks) const {
    detail::BoundHooks bound(hooks);
    return bound.unless_thrown(take(cosmo_eval_evaluate_with(
        evaluator_.get(), request_json.c_str(), bound.get())));
  }

  std::string evaluate_many(const std::string &requests_json,
                            const Hooks &hooks = {}) const {
    detail::BoundHooks bound(hooks);
    char *error = nullptr;
    char *list = cosmo_eval_evaluate_many(
        evaluator_.get(), requests_json.c_str(), bound.get(), &error);
    if (!list)
      throw std::runtime_error(take(error));
    return bound.unless_thrown(take(list));
  }

  std::string warm_with(const std::string &contexts_json,
                        const Hooks &hooks) const {
    detail::BoundHooks bound(hooks);
    return bound.unless_thrown(take(cosmo_eval_warm_with(
        evaluator_.get(), contexts_json.c_str(), bound.get())));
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
