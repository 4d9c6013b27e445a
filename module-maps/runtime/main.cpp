// The start of a provider that is an executable. Its arguments are the
// channel's descriptor and the entry's number.

#include "call.h"

#include <charconv>
#include <new>

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void __cosmo_eval_dispatch(int entry, host *);

template <class Real> static size_t spell_as(const void *value, char *room) {
  const Real real = *static_cast<const Real *>(value);
  return std::to_chars(room, room + NUMBER_BYTES, real).ptr - room;
}

static size_t spell_real(const void *value, size_t size, char *room) {
  if (size == sizeof(float))
    return spell_as<float>(value, room);
  if (size == sizeof(double))
    return spell_as<double>(value, room);
  return spell_as<long double>(value, room);
}

// The linker calls this instead of `main`, which the provider may define.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __wrap_main(int count, char **arguments) {
  channel = static_cast<int>(strtol(arguments[1], nullptr, 10));
  // With no shim to see an allocation fail, this tells the host.
  const bool is_unwatched = count > 3;
  if (is_unwatched && !std::get_new_handler()) {
    std::set_new_handler([] {
      pthread_mutex_lock(&turn);
      write_frame(EXHAUSTED, "", 0);
      pthread_mutex_unlock(&turn);
      throw std::bad_alloc();
    });
  }
  call_entry(__cosmo_eval_dispatch,
             static_cast<int>(strtol(arguments[2], nullptr, 10)));
  return 0;
}
