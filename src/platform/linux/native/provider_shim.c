// Preloaded into the helper. It sees what seccomp cannot: the clock and
// entropy, which need no system call; whether a question about the machine is
// the provider's or the C library's own; allocations that fail; and the C
// library's ways of starting a program. ../helper/events.rs is the other end.

#define _GNU_SOURCE
#include "shared.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timeb.h>
#include <time.h>
#include <unistd.h>

// Told of each use, once a provider is about to load. True refuses it.
bool (*cosmo_eval_watcher)(char kind, const char *what);

// Seconds added to the calendar, for a purity check.
long cosmo_eval_clock_shift;

static bool tell(char kind, const char *what) {
  const int saved = errno;
  const bool is_refused = cosmo_eval_watcher && cosmo_eval_watcher(kind, what);
  errno = is_refused ? EACCES : saved;
  return is_refused;
}

// Each call site finds the C library's own function once.
#define REAL(name)                                                             \
  ({                                                                           \
    static __typeof__(name) *found;                                            \
    if (!found)                                                                \
      found = dlsym(RTLD_NEXT, #name);                                         \
    found;                                                                     \
  })

// Defines a function that tells of its use, and then does as it always does.
#define TOLD(kind, type, name, parameters, arguments)                          \
  type name parameters {                                                       \
    tell(kind, #name);                                                         \
    return REAL(name) arguments;                                               \
  }

int clock_gettime(clockid_t id, struct timespec *now) {
  tell(EVENT_CLOCK, "clock_gettime");
  const int outcome = REAL(clock_gettime)(id, now);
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

int ftime(struct timeb *out) {
  const struct timespec now = calendar("ftime");
  *out = (struct timeb){.time = now.tv_sec, .millitm = now.tv_nsec / 1000000};
  return 0;
}

TOLD(EVENT_CLOCK, clock_t, clock, (void), ())

TOLD(EVENT_MACHINE, pid_t, getpid, (void), ())
TOLD(EVENT_MACHINE, pid_t, getppid, (void), ())
TOLD(EVENT_MACHINE, pid_t, gettid, (void), ())
TOLD(EVENT_MACHINE, uid_t, getuid, (void), ())
TOLD(EVENT_MACHINE, uid_t, geteuid, (void), ())
TOLD(EVENT_MACHINE, gid_t, getgid, (void), ())
TOLD(EVENT_MACHINE, gid_t, getegid, (void), ())
TOLD(EVENT_MACHINE, int, sched_getcpu, (void), ())
TOLD(EVENT_MACHINE, long, get_phys_pages, (void), ())
TOLD(EVENT_MACHINE, long, get_avphys_pages, (void), ())
TOLD(EVENT_MACHINE, int, sysinfo, (struct sysinfo * out), (out))
TOLD(EVENT_MACHINE, int, getrlimit,
     (__rlimit_resource_t resource, struct rlimit *out), (resource, out))

long sysconf(int name) {
  if (name == _SC_PHYS_PAGES || name == _SC_AVPHYS_PAGES ||
      name == _SC_OPEN_MAX)
    tell(EVENT_MACHINE, "sysconf");
  return REAL(sysconf)(name);
}

// A stream examines its file too, but only to size its buffer.
int fstat(int fd, struct stat *out) {
  tell(EVENT_METADATA, "fstat");
  return (int)syscall(SYS_fstat, fd, out);
}

int fstat64(int fd, struct stat64 *out) {
  return fstat(fd, (struct stat *)out);
}

// `dlsym` allocates, so these call the C library by its own names.
// NOLINTBEGIN(bugprone-reserved-identifier)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static void *allocated(void *memory, size_t size) {
  if (!memory && size > 0 && errno == ENOMEM)
    tell(EVENT_EXHAUSTED, "memory");
  return memory;
}

void *malloc(size_t size) { return allocated(__libc_malloc(size), size); }

void *calloc(size_t count, size_t size) {
  return allocated(__libc_calloc(count, size), size);
}

void *realloc(void *old, size_t size) {
  return allocated(__libc_realloc(old, size), size);
}

void *memalign(size_t alignment, size_t size) {
  return allocated(__libc_memalign(alignment, size), size);
}

void *aligned_alloc(size_t alignment, size_t size) {
  return allocated(REAL(aligned_alloc)(alignment, size), size);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
  const int error = REAL(posix_memalign)(out, alignment, size);
  if (error == ENOMEM)
    tell(EVENT_EXHAUSTED, "memory");
  return error;
}

void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) {
  void *mapped = REAL(mmap)(at, size, access, flags, fd, offset);
  if (mapped == MAP_FAILED)
    allocated(NULL, size);
  return mapped;
}

void *mmap64(void *at, size_t size, int access, int flags, int fd,
             off64_t offset) {
  return mmap(at, size, access, flags, fd, offset);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                   void *(*start)(void *), void *data) {
  const int error = REAL(pthread_create)(thread, attributes, start, data);
  if (error == EAGAIN)
    tell(EVENT_EXHAUSTED, "a thread");
  return error;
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
  return tell(EVENT_PROGRAM, "a copy of itself") ? -1 : REAL(fork)();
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
#ifdef __x86_64__
  __asm__ volatile(".cfi_undefined rip");
#else
  __asm__ volatile(".cfi_undefined x30");
#endif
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
