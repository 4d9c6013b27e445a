// Preloaded into the helper. It sees what seccomp cannot: the clock and
// entropy, which need no system call, and the C library's ways of starting a
// program, which block the signal that would report them.
// ../helper/traps.rs is the other end.

#define _GNU_SOURCE
#include "shared.h"

#include <dlfcn.h>
#include <errno.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

// Told of each use, once a provider is about to load. True refuses it.
bool (*cosmo_eval_watcher)(char kind, const char *what);

// Seconds added to the calendar, for a purity check.
long cosmo_eval_clock_shift;

static bool tell(char kind, const char *what) {
  if (!cosmo_eval_watcher || !cosmo_eval_watcher(kind, what))
    return false;
  errno = EACCES;
  return true;
}

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

int clock_gettime(clockid_t id, struct timespec *now) {
  static __typeof__(clock_gettime) *real;
  if (!real)
    real = REAL(clock_gettime);
  tell(EVENT_CLOCK, "clock_gettime");
  const int outcome = real(id, now);
  if (outcome == 0 && (id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE))
    now->tv_sec += cosmo_eval_clock_shift;
  return outcome;
}

static struct timespec calendar(const char *what) {
  struct timespec now = {0};
  tell(EVENT_CLOCK, what);
  (void)clock_gettime(CLOCK_REALTIME, &now);
  return now;
}

time_t time(time_t *out) {
  const time_t now = calendar("time").tv_sec;
  if (out)
    *out = now;
  return now;
}

int gettimeofday(struct timeval *out, void *zone) {
  (void)zone;
  const struct timespec now = calendar("gettimeofday");
  TIMESPEC_TO_TIMEVAL(out, &now);
  return 0;
}

int timespec_get(struct timespec *out, int base) {
  *out = calendar("timespec_get");
  return base == TIME_UTC ? base : 0;
}

clock_t clock(void) {
  tell(EVENT_CLOCK, "clock");
  return REAL(clock)();
}

ssize_t getrandom(void *out, size_t size, unsigned flags) {
  tell(EVENT_ENTROPY, "getrandom");
  return syscall(SYS_getrandom, out, size, flags);
}

// std::random_device may use a processor instruction, so it is replaced by
// name, in libstdc++ and in libc++.
static unsigned random_device(void) {
  unsigned value = 0;
  tell(EVENT_ENTROPY, "std::random_device");
  if (getrandom(&value, sizeof value, 0) != sizeof value)
    abort();
  return value;
}
unsigned libstdcxx_random(void) __asm__("_ZNSt13random_device9_M_getvalEv");
unsigned libstdcxx_random(void) { return random_device(); }
unsigned libcxx_random(void) __asm__("_ZNSt3__113random_deviceclEv");
unsigned libcxx_random(void) { return random_device(); }

pid_t fork(void) {
  static __typeof__(fork) *real;
  if (!real)
    real = REAL(fork);
  return tell(EVENT_PROGRAM, "a copy of itself") ? -1 : real();
}

int system(const char *command) {
  return tell(EVENT_PROGRAM, command ? command : "sh") ? -1
                                                       : REAL(system)(command);
}

FILE *popen(const char *command, const char *mode) {
  return tell(EVENT_PROGRAM, command) ? NULL : REAL(popen)(command, mode);
}

#define SPAWN(name)                                                            \
  int name(pid_t *pid, const char *path,                                       \
           const posix_spawn_file_actions_t *actions,                          \
           const posix_spawnattr_t *attributes, char *const arguments[],       \
           char *const environment[]) {                                        \
    return tell(EVENT_PROGRAM, path)                                           \
               ? EACCES                                                        \
               : REAL(name)(pid, path, actions, attributes, arguments,         \
                            environment);                                      \
  }
SPAWN(posix_spawn)
SPAWN(posix_spawnp)

// Calls `body` as if it were the bottom of the stack. An exception that nothing
// catches then ends the process where it was thrown, with its frames intact.
void cosmo_eval_root(void (*body)(void *), void *data) {
  __asm__ volatile(".cfi_undefined rip");
  body(data);
  __asm__ volatile("" ::: "memory");
}

// Rust has no `long double`, so `std::to_chars` is called from here.
struct chars_result {
  char *end;
  int error;
};
#define TO_CHARS(type)                                                         \
  if (size == sizeof(type))                                                    \
    return ((struct chars_result(*)(char *, char *, type))to_chars)(           \
               first, last, *(const type *)value)                              \
        .end;

char *cosmo_eval_spell(void *to_chars, const void *value, size_t size,
                       char *first, char *last) {
  TO_CHARS(float)
  TO_CHARS(double)
  TO_CHARS(long double)
  return first;
}
