// Functions of the C library, through which we see what seccomp cannot: the
// clock and entropy, which need no system call; whether a question about the
// machine is the provider's or the C library's own; allocations that fail; and
// the ways to start a program. Each then calls the definition that it hides.

#include "shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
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

bool is_in_call;
bool are_libraries_starting;
long clock_shift;

static void tell(char kind, const char *what) {
  const int saved = errno;
  if (is_in_call)
    note(kind, what);
  errno = saved;
}

static bool refuses_program(const char *what) {
  if (!is_in_call || !is_filtered)
    return false;
  errno = (int)-refuse(EVENT_PROGRAM, what);
  return true;
}

// Each call site finds the next definition once.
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
    now->tv_sec += clock_shift;
  return outcome;
}

time_t time(time_t *out) {
  tell(EVENT_CLOCK, "time");
  const time_t now = REAL(time)(NULL) + clock_shift;
  if (out)
    *out = now;
  return now;
}

int gettimeofday(struct timeval *out, void *zone) {
  tell(EVENT_CLOCK, "gettimeofday");
  const int outcome = REAL(gettimeofday)(out, zone);
  out->tv_sec += clock_shift;
  return outcome;
}

int timespec_get(struct timespec *out, int base) {
  tell(EVENT_CLOCK, "timespec_get");
  const int outcome = REAL(timespec_get)(out, base);
  if (outcome == TIME_UTC)
    out->tv_sec += clock_shift;
  return outcome;
}

int ftime(struct timeb *out) {
  struct timespec now = {0};
  tell(EVENT_CLOCK, "ftime");
  (void)clock_gettime(CLOCK_REALTIME, &now);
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
TOLD(EVENT_METADATA, int, fstat, (int fd, struct stat *out), (fd, out))
TOLD(EVENT_METADATA, int, fstat64, (int fd, struct stat64 *out), (fd, out))

static void *allocated(void *memory, size_t size) {
  if (!memory && size > 0 && errno == ENOMEM)
    tell(EVENT_EXHAUSTED, "memory");
  return memory;
}

void *malloc(size_t size) { return allocated(REAL(malloc)(size), size); }

void *calloc(size_t count, size_t size) {
  return allocated(REAL(calloc)(count, size), size);
}

void *realloc(void *old, size_t size) {
  return allocated(REAL(realloc)(old, size), size);
}

void *memalign(size_t alignment, size_t size) {
  return allocated(REAL(memalign)(alignment, size), size);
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

// Only the seed of a hash table, such as Rust's, asks for insecure entropy.
char entropy_event(unsigned flags) {
  return flags & GRND_INSECURE ? EVENT_LIBRARYS_OWN : EVENT_ENTROPY;
}

TOLD(entropy_event(flags), ssize_t, getrandom,
     (void *out, size_t size, unsigned flags), (out, size, flags))

// An executable calls this after its libraries' initializers, and before its
// own. NOLINTNEXTLINE(bugprone-reserved-identifier)
int __libc_start_main(void *main, int count, char **arguments, void *initialize,
                      void *finalize, void *loaders_end, void *stack_end) {
  are_libraries_starting = false;
  return REAL(__libc_start_main)(main, count, arguments, initialize, finalize,
                                 loaders_end, stack_end);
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
  return refuses_program("a copy of itself") ? -1 : REAL(fork)();
}

int system(const char *command) {
  return refuses_program(command ? command : "sh") ? -1 : REAL(system)(command);
}

FILE *popen(const char *command, const char *mode) {
  return refuses_program(command) ? NULL : REAL(popen)(command, mode);
}

#define SPAWN(name)                                                            \
  int name(pid_t *pid, const char *path,                                       \
           const posix_spawn_file_actions_t *actions,                          \
           const posix_spawnattr_t *attributes, char *const arguments[],       \
           char *const environment[]) {                                        \
    return refuses_program(path) ? EACCES                                      \
                                 : REAL(name)(pid, path, actions, attributes,  \
                                              arguments, environment);         \
  }
SPAWN(posix_spawn)
SPAWN(posix_spawnp)
