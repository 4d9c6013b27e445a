// Decides each system call that the filter traps, from inside the provider's
// process.

#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>

bool is_loading;

// Where the dynamic loader's code starts. It is far smaller than LOADER_BYTES.
static unsigned long loader_start;
enum { LOADER_BYTES = 0x40000 };

// A trap while SIGSYS is blocked would kill the process, so no mask gets this.
static const uint64_t SIGSYS_BIT = 1UL << (SIGSYS - 1);

struct call {
  long number;
  argument a, b, c, d, e;
};

// The kernel's own form of `sigaction`.
struct kernel_action {
  uint64_t handler, flags, restorer, mask;
};

#ifdef __x86_64__
#define INSTRUCTION(context) (context)->uc_mcontext.gregs[REG_RIP]
#define OUTCOME(context) (context)->uc_mcontext.gregs[REG_RAX]

// An older call is given as the one that has replaced it, as far as we read it.
static struct call trapped_call(const ucontext_t *context) {
  const greg_t *registers = context->uc_mcontext.gregs;
  const argument a = {registers[REG_RDI]}, b = {registers[REG_RSI]};
  const argument c = {registers[REG_RDX]}, d = {registers[REG_R10]};
  const argument here = {AT_FDCWD};
  switch (registers[REG_RAX]) {
  case SYS_open:
    return (struct call){SYS_openat, here, a, b};
  case SYS_stat:
    return (struct call){SYS_newfstatat, here, a, b};
  case SYS_lstat:
    return (struct call){SYS_newfstatat, here, a, b, {AT_SYMLINK_NOFOLLOW}};
  case SYS_access:
    return (struct call){SYS_faccessat, here, a, b};
  case SYS_readlink:
    return (struct call){SYS_readlinkat, here, a, b, c};
  case SYS_creat:
  case SYS_mknod:
  case SYS_unlink:
  case SYS_rmdir:
  case SYS_rename:
  case SYS_mkdir:
  case SYS_chmod:
  case SYS_chown:
  case SYS_utime:
  case SYS_utimes:
    return (struct call){SYS_truncate, a};
  case SYS_link:
  case SYS_symlink:
    return (struct call){SYS_truncate, b};
  case SYS_fork:
  case SYS_vfork:
    return (struct call){SYS_clone};
  default:
    return (struct call){registers[REG_RAX], a, b, c, d, {registers[REG_R8]}};
  }
}
#else
#define INSTRUCTION(context) (context)->uc_mcontext.pc
#define OUTCOME(context) (context)->uc_mcontext.regs[0]

static struct call trapped_call(const ucontext_t *context) {
  const long *x = (const long *)context->uc_mcontext.regs;
  return (struct call){x[8], {x[0]}, {x[1]}, {x[2]}, {x[3]}, {x[4]}};
}
#endif

static const char *path_in(argument given) {
  return given.address ? given.address : "";
}

static long proceed(struct call call) {
  return trusted(call.number, call.a.number, call.b.number, call.c.number,
                 call.d.number, call.e.number);
}

static long proceed_noting(struct call call, char kind, const char *what) {
  note(kind, what);
  return proceed(call);
}

static long refuse_numbered(const char *action, long number) {
  struct text text = {0};
  add_text(&text, action);
  add_number(&text, number);
  return refuse(EVENT_OTHER, text.bytes);
}

// Does what `rt_sigprocmask` would, to the mask that the thread gets back after
// the trap. The filter lets the call pass where it gives no new mask.
static long change_mask(uint64_t *mask, struct call call) {
  const uint64_t given = *(const uint64_t *)call.b.address;
  const int how = (int)call.a.number;
  if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
    return -EINVAL;
  if (call.c.address)
    *(uint64_t *)call.c.address = *mask;
  if (how == SIG_UNBLOCK)
    *mask &= ~given;
  else
    *mask = (how == SIG_BLOCK ? *mask | given : given) & ~SIGSYS_BIT;
  return 0;
}

static long change_action(struct call call) {
  struct kernel_action action = *(const struct kernel_action *)call.b.address;
  action.mask &= ~SIGSYS_BIT;
  call.b.address = &action;
  return proceed(call);
}

static long signal_process(struct call call) {
  const int process = (int)call.a.number;
  const bool is_own = (call.number == SYS_kill || call.number == SYS_tgkill) &&
                      process == trusted(SYS_getpid, 0, 0, 0, 0, 0);
  return is_own ? proceed(call) : refuse_numbered("signal process ", process);
}

// Carries out or refuses a call that names no file.
static long decide_other(struct call call) {
  switch (call.number) {
  case SYS_mmap:
    // There is no other process to share with, and private memory counts
    // against the limit.
    return system_call(SYS_mmap, call.a.number, call.b.number, call.c.number,
                       (call.d.number & ~MAP_TYPE) | MAP_PRIVATE, -1, 0);
  case SYS_rt_sigaction:
    return change_action(call);
  case SYS_statx:
  case SYS_openat2:
    // The C library then uses the older calls, as it does on an older kernel.
    return -ENOSYS;
  case SYS_execveat:
  case SYS_clone:
    return refuse(EVENT_PROGRAM, "a new process");
  case SYS_socket:
  case SYS_socketpair:
  case SYS_connect:
  case SYS_bind:
    return refuse(EVENT_OTHER, "open a socket");
  case SYS_kill:
  case SYS_tgkill:
  case SYS_tkill:
  case SYS_rt_sigqueueinfo:
  case SYS_pidfd_open:
    return signal_process(call);
  case SYS_getcwd:
    return refuse(EVENT_OTHER, "ask for its working directory");
  case SYS_uname:
    return refuse(EVENT_OTHER, "ask for the machine's name");
  case SYS_sched_getaffinity:
    return proceed_noting(call, EVENT_MACHINE, "its processors");
  case SYS_getrandom:
    return proceed_noting(call, entropy_event((unsigned)call.c.number),
                          "getrandom");
#ifdef __x86_64__
  case SYS_time:
#endif
  case SYS_clock_gettime:
  case SYS_gettimeofday:
  case SYS_times:
  case SYS_getrusage:
    return proceed_noting(call, EVENT_CLOCK, "a system call");
  default:
    return refuse_numbered("make system call ", call.number);
  }
}

static long decide(struct call call, bool is_from_loader) {
  struct given_path given = {call.a.number, path_in(call.b), PROVIDER};
  if (is_from_loader)
    given.caller = is_loading ? LOADER : LATE_LOADER;
  const long c = call.c.number, d = call.d.number;
  switch (call.number) {
  case SYS_openat:
    return open_path(given, (int)c);
  case SYS_newfstatat:
    if (*given.path == '\0' && (int)given.folder >= 0)
      return proceed(call);
    if (d & AT_SYMLINK_NOFOLLOW)
      return look_at_link(given, call.number, c, d);
    return look_at_path(given, call.number, c, d);
  case SYS_faccessat:
  case SYS_faccessat2:
    return look_at_path(given, call.number, c, d);
  case SYS_readlinkat:
    return look_at_link(given, call.number, c, d);
  case SYS_chdir:
  case SYS_statfs:
    return refuse(EVENT_LOOK, path_in(call.a));
  case SYS_truncate:
    return refuse(EVENT_WRITE, path_in(call.a));
  case SYS_unlinkat:
  case SYS_renameat:
  case SYS_renameat2:
  case SYS_mkdirat:
  case SYS_fchmodat:
  case SYS_fchownat:
  case SYS_mknodat:
  case SYS_utimensat:
    return refuse(EVENT_WRITE, given.path);
  case SYS_symlinkat:
    return refuse(EVENT_WRITE, path_in(call.c));
  case SYS_linkat:
    return refuse(EVENT_WRITE, path_in(call.d));
  case SYS_execve:
    return refuse(EVENT_PROGRAM, path_in(call.a));
  default:
    return decide_other(call);
  }
}

static void on_trap(int signal, siginfo_t *details, void *interrupted) {
  (void)signal, (void)details;
  ucontext_t *context = interrupted;
  const struct call call = trapped_call(context);
  const bool is_from_loader =
      INSTRUCTION(context) - loader_start < LOADER_BYTES;
  OUTCOME(context) = call.number == SYS_rt_sigprocmask
                         ? change_mask((uint64_t *)&context->uc_sigmask, call)
                         : decide(call, is_from_loader);
}

void install_trap_handler(void) {
  loader_start = getauxval(AT_BASE);
  const struct sigaction action = {.sa_sigaction = on_trap,
                                   .sa_flags = SA_SIGINFO | SA_NODEFER};
  sigaction(SIGSYS, &action, NULL);
}
