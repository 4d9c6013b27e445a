// The life of a provider's process. An executable confines itself before its
// first initializer. The helper forks for each call, and the fork confines
// itself, loads the image, and does what a program's start and end would.

#include "shim.h"

#include "../../../../../module-maps/runtime/call.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

// A purity check moves the calendar by this much, so that every field of a date
// differs. It moves back, because a wait until a future date would really wait.
static const long CLOCK_SHIFT = -(((400L * 24 + 5) * 60 + 7) * 60 + 11);

// Whether a loaded entry has returned.
static bool has_returned;

// The helper's fork, while it has one.
static volatile sig_atomic_t child;

// Ends a call in which the provider cannot be run.
static _Noreturn void give_up(char tag, const char *cause) {
  write_frame(tag, cause, strlen(cause));
  write_frame(DONE, "", 0);
  // The input may still be in the socket, so a helper cannot go on.
  _exit(EXIT_FAILURE);
}

static void check(long outcome) {
  if (outcome < 0)
    give_up(NOT_CONFINED, strerror((int)-outcome));
}

// Reads the request. It comes with the image, and then with any Landlock rules,
// whose descriptor this returns.
static int take_request(void) {
  char header[HEADER_BYTES];
  int given[2] = {-1, -1};
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof given)];
  struct iovec start = {header, 1};
  struct msghdr message = {.msg_iov = &start,
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = sizeof control};
  if (trusted(SYS_recvmsg, channel, (long)&message, 0, 0, 0) != 1)
    _exit(HOST_GONE);
  const struct cmsghdr *attached = CMSG_FIRSTHDR(&message);
  if (attached)
    memcpy(given, CMSG_DATA(attached), attached->cmsg_len - CMSG_LEN(0));
  transfer(true, header + 1, sizeof header - 1);

  // A program's own `malloc` may not work before its initializers have run.
  const size_t size = body_size(header);
  const argument room = {system_call(SYS_mmap, 0, (long)size + 1,
                                     PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
  check(room.number);
  transfer(true, room.address, size);
  request = room.address;
  check(trusted(SYS_dup3, given[0], IMAGE_FD, 0, 0, 0));
  trusted(SYS_close, given[0], 0, 0, 0, 0);
  return given[1];
}

// A limit can only fail to be set where the host's own is lower.
static void set_limit(int resource, rlim_t bytes) {
  const struct rlimit limit = {bytes, bytes};
  trusted(SYS_prlimit64, 0, resource, (long)&limit, 0, 0);
}

static long number_in_request(char kind) {
  return strtol(field(request, kind), NULL, 10);
}

static void confine(int rules) {
  const rlim_t bytes = number_in_request(FIELD_MEMORY);
  set_limit(RLIMIT_DATA, bytes);
  // This catches shared mappings when there is no sandbox.
  set_limit(RLIMIT_AS, 2 * bytes + (8UL << 30));
  const long moved =
      trusted(SYS_chdir, (long)field(request, FIELD_DIRECTORY), 0, 0, 0, 0);
  // The folder may hold only unsaved files.
  check(moved == -ENOENT ? 0 : moved);
  if (is_filtered) {
    check(trusted(SYS_landlock_restrict_self, rules, 0, 0, 0, 0));
    trusted(SYS_close, rules, 0, 0, 0, 0);
  }
  if (field(request, FIELD_DISTURBED)) {
    clock_shift = CLOCK_SHIFT;
    // Addresses then differ even where the kernel does not randomize them.
    sbrk(4096);
    system_call(SYS_mmap, 0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
  }
  is_in_call = true;
}

static void prepare_process(void) {
  channel = CHANNEL_FD;
  install_crash_handlers();
  install_trap_handler();
  // With more arenas, the allocator would ask about the machine on the
  // provider's account.
  mallopt(M_ARENA_MAX, 1);
  trusted(SYS_close, SHIM_FD, 0, 0, 0, 0);
}

// Whether the kernel has no filter at all, as against failing to install one.
static bool lacks_filter(int error) {
  return error == ENOSYS || error == EINVAL;
}

static void start_executable(void) {
  prepare_process();
  const int rules = take_request();
  if (field(request, FIELD_SANDBOX)) {
    record_loaded_libraries();
    const int error = install_filter();
    if (error)
      give_up(lacks_filter(error) ? NO_SANDBOX : NOT_CONFINED, strerror(error));
  }
  confine(rules);
  are_libraries_starting = true;
  errno = 0;
}

// The last thing that `exit` runs.
static void finish(int status, void *unused) {
  (void)unused;
  if (!is_in_call || status != EXIT_SUCCESS)
    return;
  if (has_returned)
    (void)fflush(NULL);
  emit_complete();
  if (has_returned) {
    write_frame(DONE, "", 0);
    _exit(EXIT_SUCCESS);
  }
}

// The library is marked so that this runs before any other initializer.
__attribute__((constructor)) static void start(int count, char **arguments,
                                               char **environment) {
  (void)count, (void)arguments;
  on_exit(finish, NULL);
  for (char **variable = environment; *variable; variable++) {
    if (strcmp(*variable, EXECUTABLE_VARIABLE "=1") == 0) {
      *environment = NULL;
      start_executable();
      return;
    }
  }
}

struct to_chars_result {
  char *end;
  int error;
};

// `code` is how the type is mangled.
#define SPELL_AS(type, code)                                                   \
  if (size == sizeof(type)) {                                                  \
    struct to_chars_result (*to_chars)(char *, char *, type) =                 \
        dlsym(RTLD_DEFAULT, "_ZSt8to_charsPcS_" code)                          \
            ?: dlsym(RTLD_DEFAULT, "_ZNSt3__18to_charsEPcS0_" code);           \
    if (to_chars)                                                              \
      return to_chars(room, room + NUMBER_BYTES, *(const type *)value).end -   \
             room;                                                             \
  }

static size_t spell_real(const void *value, size_t size, char *room) {
  SPELL_AS(float, "f")
  SPELL_AS(double, "d")
  SPELL_AS(long double, "e")
  give_up(LOAD_FAILED,
          "the C++ library has no std::to_chars for floating types");
}

// A debugger would take "self" for itself.
static void name_for_debuggers(struct link_map *image) {
  add_text(&image_name, "/proc/");
  add_number(&image_name, trusted(SYS_getpid, 0, 0, 0, 0, 0));
  add_text(&image_name, "/fd/");
  add_number(&image_name, IMAGE_FD);
  image->l_name = image_name.bytes;
}

// An exception that nothing catches must end the process where it was thrown,
// so this passes for the bottom of the stack.
__attribute__((noinline)) static _Noreturn void load_and_call(void) {
#ifdef __x86_64__
  __asm__ volatile(".cfi_undefined rip");
#else
  __asm__ volatile(".cfi_undefined x30");
#endif
  // The helper's heap has begun already, so a purity check moves it here.
  static void *volatile padding;
  if (clock_shift && !padding)
    padding = malloc(4000);
  is_loading = are_libraries_starting = true;
  void *image = dlopen(IMAGE_PATH, RTLD_LAZY);
  is_loading = are_libraries_starting = false;
  if (!image)
    give_up(LOAD_FAILED, dlerror());
  name_for_debuggers(image);
  typedef void (*initializer_function)(int, char **, char **);
  initializer_function *initializer =
      (initializer_function *)dlsym(image, INITIALIZERS_SYMBOL);
  void (*dispatch)(int, struct host *) = dlsym(image, DISPATCH_SYMBOL);
  char *arguments[] = {IMAGE_PATH, NULL};
  errno = 0;
  for (; *initializer; initializer++)
    (*initializer)(1, arguments, arguments + 1);
  call_entry(dispatch, (int)number_in_request(FIELD_ENTRY));
  has_returned = true;
  exit(EXIT_SUCCESS);
}

// Kills and reaps the call in progress, then ends all that it started, and this
// process.
static void stop(int signal) {
  (void)signal;
  if (child > 0) {
    trusted(SYS_kill, child, SIGKILL, 0, 0, 0);
    trusted(SYS_wait4, child, 0, 0, 0, 0);
  }
  trusted(SYS_kill, 0, SIGKILL, 0, 0, 0);
}

static void handle(int signal, void (*handler)(int)) {
  sigaction(signal, &(struct sigaction){.sa_handler = handler}, NULL);
}

// Makes this process a helper. Returns zero, or why it has no filter.
int cosmo_eval_start_helper(bool wants_sandbox) {
  prepare_process();
  clearenv();
  handle(SIGPIPE, SIG_DFL);
  handle(SIGTERM, stop);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const int error = wants_sandbox ? install_filter() : 0;
  return lacks_filter(error) ? ENOSYS : error;
}

// Each fork waits for a call, runs it and exits, so no state outlives a call.
void cosmo_eval_serve(void) {
  const pid_t parent = getpid();
  for (;;) {
    child = fork();
    if (child == 0) {
      handle(SIGTERM, SIG_DFL);
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (getppid() != parent)
        _exit(HOST_GONE);
      confine(take_request());
      load_and_call();
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
      stop(0);
    child = 0;
    const bool others_remain = waitpid(-1, NULL, WNOHANG) >= 0;
    struct text text = {0};
    add_number(&text, status);
    emit(EVENT_EXITED, text.bytes);
    // Only a clean call leaves the socket in a known state.
    if (status != 0 || others_remain)
      stop(0);
  }
}
