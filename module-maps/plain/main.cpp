// The start of the executable that the clang-plain backend builds. It calls one
// entry and writes its value to a channel, where no print can damage it.
//
// The arguments are the channel's descriptor and the entry's number.

#include "../adapter.hpp"
#include "../frames.hpp"

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <mutex>
#include <new>
#include <string_view>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void __cosmo_eval_dispatch(int entry, __cosmo_eval::__host *host);
// NOLINTEND(bugprone-reserved-identifier)

namespace {

namespace frame = cosmo_eval_frame;

int channel;

// Keeps a query and its answer together when threads ask at once.
std::mutex turn;

template <class Transfer, class Byte>
void transfer_all(Transfer transfer, Byte *bytes, std::size_t size) {
  while (size > 0) {
    const ssize_t count = transfer(channel, bytes, size);
    if (count < 0 && errno == EINTR)
      continue;
    if (count <= 0)
      _exit(EXIT_FAILURE);
    bytes += count;
    size -= static_cast<std::size_t>(count);
  }
}

void write_frame(char tag, std::string_view body) {
  char header[frame::HEADER_BYTES] = {tag};
  for (int at = 1; at < frame::HEADER_BYTES; at++)
    header[at] = static_cast<char>(body.size() >> (8 * (at - 1)));
  transfer_all(write, header, sizeof header);
  transfer_all(write, body.data(), body.size());
}

// The body lasts until the process ends. It is not from `operator new`, which
// the provider may have replaced.
std::string_view read_frame() {
  unsigned char header[frame::HEADER_BYTES];
  transfer_all(read, header, sizeof header);
  std::size_t size = 0;
  for (int at = frame::HEADER_BYTES - 1; at > 0; at--)
    size = size << 8 | header[at];
  char *body = static_cast<char *>(std::malloc(size + 1));
  transfer_all(read, body, size);
  return {body, size};
}

std::size_t spell_integer(const void *value, std::size_t size, bool is_negative,
                          char *room) {
  unsigned __int128 bits = 0;
  std::memset(&bits, is_negative ? 0xff : 0, sizeof bits);
  std::memcpy(&bits, value, size);
  unsigned __int128 rest = is_negative ? -bits : bits;
  char text[48];
  char *start = std::end(text);
  do {
    *--start = static_cast<char>('0' + rest % 10);
    rest /= 10;
  } while (rest != 0);
  if (is_negative)
    *--start = '-';
  return std::string_view(start, std::end(text) - start)
      .copy(room, sizeof text);
}

template <class Real> std::size_t spell_real(const void *value, char *room) {
  const Real real = *static_cast<const Real *>(value);
  return std::to_chars(room, room + __cosmo_eval::__number_bytes, real).ptr -
         room;
}

std::size_t spell(__cosmo_eval::__kind kind, const void *value,
                  std::size_t size, char *room) {
  if (kind != __cosmo_eval::__floating) {
    const bool has_top_bit =
        (static_cast<const char *>(value)[size - 1] & 0x80) != 0;
    const bool is_signed = kind == __cosmo_eval::__signed_integer;
    return spell_integer(value, size, is_signed && has_top_bit, room);
  }
  if (size == sizeof(float))
    return spell_real<float>(value, room);
  if (size == sizeof(double))
    return spell_real<double>(value, room);
  return spell_real<long double>(value, room);
}

void give(__cosmo_eval::__kind kind, const void *value, std::size_t size) {
  const std::lock_guard<std::mutex> lock(turn);
  const std::string_view bytes(static_cast<const char *>(value), size);
  switch (kind) {
  case __cosmo_eval::__text:
    return write_frame(frame::TEXT, bytes);
  case __cosmo_eval::__macro:
    return write_frame(frame::MACRO, bytes);
  case __cosmo_eval::__null_pointer:
    return write_frame(frame::NULL_POINTER, {});
  default:
    char text[__cosmo_eval::__number_bytes];
    return write_frame(frame::TEXT, {text, spell(kind, value, size, text)});
  }
}

const char *ask(const char *query, std::size_t size, std::size_t *answer_size) {
  const std::lock_guard<std::mutex> lock(turn);
  write_frame(frame::QUERY, {query, size});
  const std::string_view answer = read_frame();
  *answer_size = answer.size();
  return answer.data();
}

// Does what `operator new` does without a handler, once the host knows.
void report_exhaustion() {
  const std::lock_guard<std::mutex> lock(turn);
  write_frame(frame::EXHAUSTED, {});
  throw std::bad_alloc();
}

} // namespace

// The linker calls this instead of `main`, which the provider may define.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __wrap_main(int /*count*/, char **arguments) {
  channel = static_cast<int>(std::strtol(arguments[1], nullptr, 10));
  const std::string_view input = read_frame();
  if (!std::get_new_handler())
    std::set_new_handler(report_exhaustion);
  __cosmo_eval::__host host = {input.data(), input.size(), give, ask, spell};
  __cosmo_eval_dispatch(
      static_cast<int>(std::strtol(arguments[2], nullptr, 10)), &host);
  return 0;
}
