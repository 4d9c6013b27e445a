// Exercises the hooks of the installed C library, through its C++ wrappers, in
// the example package.

#include <cosmo_eval.hpp>

#include <cstdio>
#include <cstdlib>
#include <thread>

namespace {

const char *const Request = R"({"providerIdentity": "example.type_name",
  "serializedInput": "{\"payload\": {\"kind\": \"args\", \"positional\": [{\"kind\": \"unit\"}]}}"})";

void expect(const std::string &text, const char *part) {
  if (text.find(part) != std::string::npos)
    return;
  (void)std::fprintf(stderr, "%s is not in %s\n", part, text.c_str());
  std::exit(EXIT_FAILURE);
}

void answers_each_request_on_the_calling_thread(
    const cosmo_eval::Evaluator &evaluator) {
  const std::thread::id caller = std::this_thread::get_id();
  cosmo_eval::Hooks hooks;
  hooks.on_host_query = [&](size_t request, const std::string &query) {
    expect(query, R"({"typeOf":{"kind":"unit"}})");
    expect(std::this_thread::get_id() == caller ? "here" : "elsewhere", "here");
    return R"({"type": "T)" + std::to_string(request) + R"("})";
  };
  const std::string list = std::string("[") + Request + ", 7, " + Request + "]";
  const std::string results = evaluator.evaluate_many(list, hooks);
  const std::size_t refusal = results.find("cosmo.eval.invalid-request");
  expect(results.substr(0, refusal), "T0");
  expect(results.substr(refusal), "T2");
}

void tells_of_progress(const cosmo_eval::Evaluator &evaluator) {
  std::string heard;
  cosmo_eval::Hooks hooks;
  hooks.on_progress = [&](const std::string &progress) { heard += progress; };
  expect(evaluator.warm_with(R"(["shapes"])", hooks), "succeeded");
  expect(heard, R"({"event":"built","subject":")");
}

void throws_what_a_callback_threw(const cosmo_eval::Evaluator &evaluator) {
  cosmo_eval::Hooks hooks;
  hooks.on_host_query = [](size_t, const std::string &) -> std::string {
    throw std::runtime_error("the typer gave up");
  };
  std::string outcome;
  try {
    outcome = evaluator.evaluate_with(Request, hooks);
  } catch (const std::runtime_error &error) {
    outcome = error.what();
  }
  expect(outcome, "the typer gave up");
}

} // namespace

int main() try {
  const cosmo_eval::Evaluator evaluator;
  answers_each_request_on_the_calling_thread(evaluator);
  tells_of_progress(evaluator);
  throws_what_a_callback_threw(evaluator);
} catch (const std::exception &error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return EXIT_FAILURE;
}
