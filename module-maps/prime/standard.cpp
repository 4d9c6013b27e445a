// Shipped priming: what providers commonly do with the standard containers.
// It uses only standard and cosmo types, and only those the context has.

#ifdef _GLIBCXX_STRING
inline std::size_t strings(const char *text, std::size_t count) {
  std::string made(text);
  const std::string copied = made;
  made += std::string(text, count) + text + copied + 'c';
  made = text + std::to_string(count) + std::string(count, ' ');
  made = copied + text + (copied + made);
  return made == text || made == copied || made != text || made < copied;
}
#endif

#ifdef _GLIBCXX_VECTOR
template <class Item> std::size_t vectors(const Item &item, std::size_t count) {
  std::vector<Item> listed = {item, item};
  std::vector<Item> sized(count);
  const std::vector<Item> filled(count, item);
  std::vector<Item> grown;
  grown.reserve(count);
  grown.push_back(item);
  grown.push_back(Item(item));
  sized = listed;
  for (const Item &each : filled)
    listed[0] = each;
  for (Item &each : sized)
    each = filled[0];
  return grown.empty() || grown.back() == listed.front() || filled.size();
}

inline std::size_t common_vectors() {
  std::size_t total = vectors(0, 1) + vectors(0.0, 1);
#ifdef _GLIBCXX_STRING
  total += vectors(std::string(), 1);
#endif
  return total;
}
#endif

#if defined(_GLIBCXX_MAP) && defined(_GLIBCXX_STRING)
inline std::size_t maps(const std::string &key) {
  std::map<std::string, int> counts = {{"a", 1}};
  counts[key] = counts["b"];
  for (const auto &entry : counts)
    counts.at(key) += entry.second;
  return counts.count(key) + (counts.find(key) == counts.end()) + counts.size();
}
#endif
