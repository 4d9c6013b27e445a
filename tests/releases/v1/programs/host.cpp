// A stand-in for cosmoc. `host` expands the example macros over a package of
// 200 classes, and `host -` answers a request from each line of its input.

#include <cosmo_eval.hpp>

#include <atomic>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>
#include <vector>

namespace {

using nlohmann::json;

json invocation(const char *provider, const json &input) {
  return {{"compilerId", "cosmoc"},
          {"providerIdentity", provider},
          {"serializedInput", input.dump()}};
}

json call(const char *provider, const char *kind, const std::string &value) {
  const json argument = {{"kind", kind}, {"value", value}};
  return invocation(provider, {{"payload",
                                {{"kind", "args"},
                                 {"positional", json::array({argument})}}}});
}

std::vector<json> package() {
  std::vector<json> requests;
  for (int number = 0; number < 200; ++number) {
    const std::string name = "C" + std::to_string(number);
    json fields = json::array();
    for (int at = 0; at <= number % 7; ++at)
      fields.push_back({{"name", "f" + std::to_string(at)},
                        {"type", at % 2 ? "Bool" : "i32"}});
    const json target = {{"kind", "class"}, {"name", name}, {"fields", fields}};
    for (const char *derive : {"example.FieldCount", "example.Parser"})
      requests.push_back(invocation(
          derive, {{"target", target},
                   {"selectedTrait", {{"path", json::array({derive})}}}}));
    requests.push_back(call("example.regex", "string", "(" + name + ")+"));
    requests.push_back(
        call("example.crc_table", "int", std::to_string(number)));
  }
  return requests;
}

} // namespace

int main(int count, char **) {
  const cosmo_eval::Evaluator evaluator;
  if (count > 1) {
    for (std::string line; std::getline(std::cin, line);)
      std::cout << evaluator.evaluate(line) << '\n';
    return 0;
  }

  const std::vector<json> requests = package();
  std::vector<json> results(requests.size());
  std::atomic<std::size_t> next = 0;
  std::vector<std::thread> threads(8);
  for (std::thread &thread : threads)
    thread = std::thread([&] {
      for (std::size_t at = next++; at < requests.size(); at = next++)
        results[at] = json::parse(evaluator.evaluate(requests[at].dump()));
    });
  for (std::thread &thread : threads)
    thread.join();

  int modules_built = 0;
  for (const json &result : results) {
    if (result["status"] != "succeeded") {
      std::cerr << result["diagnostics"].dump(2) << '\n';
      return 1;
    }
    std::cout << result["serializedOutput"].get<std::string>() << '\n';
    modules_built += result["cacheSummary"]["modulesBuilt"].get<int>();
  }
  std::cerr << modules_built << " modules built\n";
}
