// The JSON tree behind every handle of <cosmo/macro.hpp>: reading, building
// and writing it. Memory is never freed, because each call has its own process.

#include "tree.hpp"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace cosmo {
inline namespace v1 {
namespace detail {

// The host refuses anything deeper, so nothing here recurses further.
constexpr int MaxDepth = 1100;

template <class Item> Item *allocate(std::size_t count) {
  return static_cast<Item *>(::operator new(count * sizeof(Item)));
}

Text keep(Text text) {
  char *copy = allocate<char>(text.size() + 1);
  copy[text.copy(copy, text.size())] = '\0';
  return {copy, text.size()};
}

Text join(std::initializer_list<Text> parts) {
  std::string joined;
  for (const Text part : parts)
    joined += part;
  return keep(joined);
}

void mismatch(std::initializer_list<Text> message, Node near) {
  throw AccessError(join(message), near);
}

namespace {

Node make(const Tree &tree) { return Node(new Tree(tree)); }

// Collects an object's members in sorted order. A later key replaces an
// earlier one.
class Members {
public:
  void set(Text key, Node value) {
    if (size_ == room_) {
      room_ = room_ + room_ / 2 + 3;
      keys_ = grown(keys_);
      values_ = grown(values_);
    }
    const std::size_t at = std::lower_bound(keys_, keys_ + size_, key) - keys_;
    if (at == size_ || keys_[at] != key) {
      std::memmove(keys_ + at + 1, keys_ + at, (size_ - at) * sizeof(Text));
      std::memmove(values_ + at + 1, values_ + at, (size_ - at) * sizeof(Node));
      ++size_;
    }
    keys_[at] = key;
    values_[at] = value;
  }

  Node finish() const {
    return make({Tree::Kind::Object, values_, keys_, size_});
  }

private:
  template <class Item> Item *grown(Item *old) const {
    Item *bigger = allocate<Item>(room_);
    std::copy_n(old, size_, bigger);
    ::operator delete(old);
    return bigger;
  }

  Text *keys_ = nullptr;
  Node *values_ = nullptr;
  std::size_t size_ = 0;
  std::size_t room_ = 0;
};

// The host reads the same text and words the error, so this only has to stop.
class Reader {
public:
  explicit Reader(Text text) : rest_(text) {}

  Node value(int depth = 0) {
    expect(depth < MaxDepth);
    if (take('{')) {
      Members members;
      for (bool first = true; !take('}'); first = false) {
        expect((first || take(',')) && take('"'));
        const Text key = string();
        expect(take(':'));
        members.set(key, value(depth + 1));
      }
      return members.finish();
    }
    if (take('[')) {
      Items items;
      while (!take(']')) {
        expect(items.empty() || take(','));
        items.append(value(depth + 1));
      }
      return Node::from_list(items);
    }
    if (take('"'))
      return make({Tree::Kind::String, string()});
    const Text word = cut(rest_.find_first_of(",]} \t\r\n"));
    expect(!word.empty());
    if (word == "null")
      return {};
    const bool is_boolean = word == "true" || word == "false";
    return make({is_boolean ? Tree::Kind::Boolean : Tree::Kind::Number, word});
  }

private:
  static void expect(bool holds) {
    if (!holds)
      throw Error("the input is not JSON");
  }

  Text cut(std::size_t size) {
    const Text head = rest_.substr(0, size);
    rest_.remove_prefix(head.size());
    return head;
  }

  bool take(char mark) {
    while (!rest_.empty() && rest_[0] > 0 && rest_[0] <= ' ')
      rest_.remove_prefix(1);
    return !rest_.empty() && rest_[0] == mark && !cut(1).empty();
  }

  unsigned unit() {
    const Text digits = cut(4);
    unsigned value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
    return value;
  }

  void unescape(std::string &out) {
    expect(!rest_.empty());
    const char letter = cut(1)[0];
    if (letter != 'u') {
      const std::size_t at = Text("bfnrt").find(letter);
      out += at == Text::npos ? letter : "\b\f\n\r\t"[at];
      return;
    }
    unsigned code = unit();
    if (code >= 0xD800 && code < 0xDC00 && cut(2) == "\\u")
      code = 0x10000 + ((code - 0xD800) << 10) + (unit() - 0xDC00);
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out += static_cast<char>("\x00\xC0\xE0\xF0"[following] |
                             code >> 6 * following);
    while (following-- > 0)
      out += static_cast<char>(0x80 | (code >> 6 * following & 0x3F));
  }

  Text string() {
    std::string decoded;
    for (;;) {
      std::size_t size = 0;
      while (size < rest_.size() && rest_[size] != '"' && rest_[size] != '\\')
        ++size;
      expect(size < rest_.size());
      const Text plain = cut(size);
      if (cut(1) == "\"")
        return decoded.empty() ? plain : keep(decoded += plain);
      unescape(decoded += plain);
    }
  }

  Text rest_;
};

void write(Text text, std::string &out) {
  out += '"';
  for (const char letter : text) {
    if (letter >= 0 && letter < ' ') {
      out += letter < 16 ? "\\u000" : "\\u001";
      out += "0123456789abcdef"[letter % 16];
      continue;
    }
    if (letter == '"' || letter == '\\')
      out += '\\';
    out += letter;
  }
  out += '"';
}

void write(Node node, std::string &out, int depth) {
  const Tree *tree = node.tree();
  if (!tree || depth > MaxDepth) {
    out += "null";
  } else if (tree->kind == Tree::Kind::String) {
    write(tree->text, out);
  } else if (tree->kind < Tree::Kind::String) {
    out += tree->text;
  } else {
    const bool is_object = tree->kind == Tree::Kind::Object;
    out += is_object ? '{' : '[';
    for (std::size_t at = 0; at < tree->size; ++at) {
      if (at > 0)
        out += ',';
      if (is_object) {
        write(tree->keys[at], out);
        out += ':';
      }
      write(tree->items[at], out, depth + 1);
    }
    out += is_object ? '}' : ']';
  }
}

// Zero if the text does not start with a character of UTF-8.
std::size_t character_size(Text text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80)
    return 1;
  const std::size_t size = 2 + (first >= 0xE0) + (first >= 0xF0);
  if (first < 0xC2 || first > 0xF4 || size > text.size())
    return 0;
  for (std::size_t at = 1; at < size; ++at)
    if ((text[at] & 0xC0) != 0x80)
      return 0;
  return size;
}

Text description(Tree::Kind kind) {
  constexpr Text Names[] = {"a boolean", "a number", "text", "a list",
                            "a node"};
  return Names[static_cast<int>(kind)];
}

const Tree &as(Node node, Tree::Kind kind) {
  if (!node || node.tree()->kind != kind)
    mismatch({"expected ", description(kind), ", but found ",
              node ? description(node.tree()->kind) : "nothing"},
             node);
  return *node.tree();
}

} // namespace

Node parse(Text text) { return Reader(text).value(); }

Node authors_text(Text text) {
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t size = character_size(text.substr(at));
    if (size == 0) {
      // The backtrace of an abort leads to the provider's line.
      (void)std::fprintf(stderr,
                         "a text is not UTF-8 from byte %zu; it may be a view "
                         "of a string that is gone\n",
                         at);
      std::abort();
    }
    at += size;
  }
  return Node::from_text(text);
}

Node placed_around(Node whole, Node part) {
  const Tree *tree = whole.tree();
  if (tree == part.tree())
    return whole;
  for (std::size_t at = 0; tree && at < tree->size; ++at)
    if (const Node found = placed_around(tree->items[at], part))
      return found.span() ? found : whole;
  return {};
}

bool is_text(Node node) {
  return node && node.tree()->kind == Tree::Kind::String;
}

long long to_number(Text digits, Node near) {
  long long value = 0;
  const char *first = digits.data();
  const char *end = first + digits.size();
  const auto read = std::from_chars(first, end, value);
  if (read.ec != std::errc() || read.ptr != end)
    mismatch({digits, " is not an integer that fits in 64 bits"}, near);
  return value;
}

Items &Items::operator=(const Items &other) {
  if (this != &other) {
    first_ = other.first_;
    size_ = other.size_;
    room_ = 0;
  }
  return *this;
}

Node Items::node(std::size_t index) const {
  if (index >= size_)
    mismatch({"a list of ", std::to_string(size_), " has no item ",
              std::to_string(index)},
             {});
  return first_[index];
}

void Items::append(Node node) {
  if (size_ >= room_) {
    room_ = 2 * size_ + 4;
    Node *bigger = allocate<Node>(room_);
    std::copy_n(first_, size_, bigger);
    first_ = bigger;
  }
  // Only the list that allocated the room may write to it.
  new (const_cast<Node *>(first_) + size_++) Node(node);
}

} // namespace detail

using detail::Tree;

Node Node::from_text(Text text) {
  return detail::make({Tree::Kind::String, detail::keep(text)});
}

Node Node::from_bool(bool value) {
  return detail::make({Tree::Kind::Boolean, value ? "true" : "false"});
}

Node Node::from_list(const detail::Items &items) {
  Node *copy = detail::allocate<Node>(items.size());
  for (std::size_t at = 0; at < items.size(); ++at)
    new (copy + at) Node(items.node(at));
  return detail::make({Tree::Kind::List, copy, nullptr, items.size()});
}

Node Node::from_members(std::initializer_list<Member> members) {
  detail::Members all;
  for (const Member &member : members)
    if (member.value)
      all.set(detail::keep(member.key), member.value);
  return all.finish();
}

Node Node::get(Text key) const {
  if (!tree_ || tree_->kind != Tree::Kind::Object)
    return {};
  const Text *end = tree_->keys + tree_->size;
  const Text *found = std::lower_bound(tree_->keys, end, key);
  return found != end && *found == key ? tree_->items[found - tree_->keys]
                                       : Node();
}

Node Node::require(Text key) const {
  const Node field = get(key);
  if (!field)
    detail::mismatch({"the input lacks a `", key, "` that the macro needs"},
                     *this);
  return field;
}

Node Node::with(Text key, Node value) const {
  const Tree &object = detail::as(*this, Tree::Kind::Object);
  detail::Members all;
  for (std::size_t at = 0; at < object.size; ++at)
    if (object.keys[at] != key)
      all.set(object.keys[at], object.items[at]);
  if (value)
    all.set(detail::keep(key), value);
  return all.finish();
}

Text Node::text() const { return detail::as(*this, Tree::Kind::String).text; }

Text Node::text(Text key) const { return get(key) ? get(key).text() : Text(); }

bool Node::is_true() const {
  return tree_ && detail::as(*this, Tree::Kind::Boolean).text == "true";
}

long long Node::number() const {
  return detail::to_number(detail::as(*this, Tree::Kind::Number).text, *this);
}

detail::Items Node::items() const {
  if (!tree_)
    return {};
  const Tree &list = detail::as(*this, Tree::Kind::List);
  return {list.items, list.size};
}

Text Node::json() const {
  auto *out = new std::string;
  detail::write(*this, *out, 0);
  return *out;
}

Error::Error(Text message, Node at, Text code)
    : message_(detail::keep(message)), at_(at), code_(detail::keep(code)) {}

const char *Error::what() const noexcept { return message_.data(); }

} // namespace v1
} // namespace cosmo
