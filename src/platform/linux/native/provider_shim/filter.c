// The seccomp filter: system calls that touch nothing outside the process pass,
// and the rest trap.
//
// The helper installs it once, before forking, and so lives under it too. Our
// own calls pass by carrying a token in an unused argument. A provider could do
// the same on purpose: this guards against mistakes, and Landlock stands behind
// it for files.

#include "shim.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>

bool is_filtered;

static const long TOKEN = 0x636f736d6f2d6576;

// clang-format off
static const int HARMLESS[] = {
  // Memory
  SYS_brk, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync,
  SYS_mincore, SYS_mlock, SYS_munlock, SYS_membarrier, SYS_sysinfo,
  // Descriptors that it already has, or that lead nowhere else
  SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev,
  SYS_pwrite64, SYS_lseek, SYS_close, SYS_close_range, SYS_dup, SYS_dup3,
  SYS_fcntl, SYS_ioctl, SYS_fsync, SYS_fdatasync, SYS_fadvise64, SYS_flock,
  SYS_sendto, SYS_sendmsg, SYS_recvfrom, SYS_recvmsg, SYS_pipe2, SYS_eventfd2,
  SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait,
  SYS_fstat, SYS_getdents64,
  // Threads, signals and waiting
  SYS_futex, SYS_rseq, SYS_set_robust_list, SYS_set_tid_address,
  SYS_sched_yield, SYS_sched_getparam, SYS_sched_getscheduler,
  SYS_sched_get_priority_min, SYS_sched_get_priority_max, SYS_getcpu,
  SYS_nanosleep, SYS_clock_nanosleep, SYS_clock_getres, SYS_setitimer,
  SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_rt_sigpending,
  SYS_sigaltstack, SYS_restart_syscall, SYS_wait4, SYS_waitid, SYS_exit,
  SYS_exit_group, SYS_prctl,
  // Who it is
  SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid,
  SYS_getegid, SYS_getrlimit,
#ifdef __x86_64__
  SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause,
  SYS_alarm, SYS_arch_prctl,
#endif
};

// Calls that we make for ourselves, or for a provider once we have checked them.
static const int TRUSTED[] = {
  SYS_openat, SYS_newfstatat, SYS_faccessat, SYS_faccessat2, SYS_readlinkat,
  SYS_chdir, SYS_kill, SYS_tgkill, SYS_prlimit64, SYS_rt_sigaction,
  SYS_landlock_restrict_self, SYS_getrandom, SYS_clock_gettime,
  SYS_gettimeofday, SYS_times, SYS_getrusage, SYS_sched_getaffinity,
#ifdef __x86_64__
  SYS_time,
#endif
};
// clang-format on

struct program {
  unsigned short length;
  struct sock_filter steps[512];
};

// If it is a jump, `if_not` steps are skipped unless it holds.
static void add(struct program *program, int code, uint32_t value, int if_not) {
  program->steps[program->length++] =
      (struct sock_filter)BPF_JUMP(code, value, 0, if_not);
}

static void load(struct program *program, size_t offset) {
  add(program, BPF_LD | BPF_W | BPF_ABS, offset, 0);
}

static void skip_unless(struct program *program, uint32_t value, int steps) {
  add(program, BPF_JMP | BPF_JEQ | BPF_K, value, steps);
}

static void decide(struct program *program, int call, uint32_t action) {
  skip_unless(program, call, 1);
  add(program, BPF_RET | BPF_K, action, 0);
}

// Allows a call in which these bits of one argument have this value.
static void allow_if(struct program *program, int call, int index,
                     uint64_t bits, uint64_t value) {
  const size_t offset =
      offsetof(struct seccomp_data, args) + sizeof(uint64_t) * index;
  skip_unless(program, call, 8);
  load(program, offset);
  add(program, BPF_ALU | BPF_AND | BPF_K, bits, 0);
  skip_unless(program, value, 4);
  load(program, offset + 4);
  add(program, BPF_ALU | BPF_AND | BPF_K, bits >> 32, 0);
  skip_unless(program, value >> 32, 1);
  add(program, BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0);
  load(program, offsetof(struct seccomp_data, nr));
}

static void write_rules(struct program *program) {
  const uint64_t all = UINT64_MAX;
  // Memory that is both shared and anonymous escapes the limit, so that traps.
  allow_if(program, SYS_mmap, 3, MAP_SHARED, 0);
  allow_if(program, SYS_mmap, 3, MAP_ANONYMOUS, 0);
  for (size_t at = 0; at < COUNT(HARMLESS); at++)
    decide(program, HARMLESS[at], SECCOMP_RET_ALLOW);
  for (size_t at = 0; at < COUNT(TRUSTED); at++)
    allow_if(program, TRUSTED[at], 5, all, TOKEN);
  allow_if(program, SYS_prlimit64, 2, all, 0);
  // Only a change of a mask or a handler traps, so that SIGSYS is never
  // blocked.
  allow_if(program, SYS_rt_sigprocmask, 1, all, 0);
  allow_if(program, SYS_rt_sigaction, 1, all, 0);
  // Threads, and the helper's own `fork`. libc.c refuses a provider's.
  allow_if(program, SYS_clone, 0, CLONE_THREAD, CLONE_THREAD);
  allow_if(program, SYS_clone, 0, all,
           CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | SIGCHLD);
  // A filter cannot read the flags of `clone3`, so the C library is made to do
  // without it, as on an old kernel.
  decide(program, SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS);
  add(program, BPF_RET | BPF_K, SECCOMP_RET_TRAP, 0);
}

int install_filter(void) {
#ifdef __x86_64__
  const uint32_t architecture = AUDIT_ARCH_X86_64;
#else
  const uint32_t architecture = AUDIT_ARCH_AARCH64;
#endif
  struct program program = {0};
  load(&program, offsetof(struct seccomp_data, arch));
  skip_unless(&program, architecture, 1);
  add(&program, BPF_JMP | BPF_JA, 1, 0);
  add(&program, BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0);
  load(&program, offsetof(struct seccomp_data, nr));
  write_rules(&program);

  const struct sock_fprog filter = {program.length, program.steps};
  long outcome = trusted(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (outcome == 0)
    outcome =
        trusted(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)&filter, 0, 0);
  is_filtered = outcome == 0;
  return (int)-outcome;
}

long trusted(long call, long a, long b, long c, long d, long e) {
  return system_call(call, a, b, c, d, e, TOKEN);
}

long system_call(long call, long a, long b, long c, long d, long e, long f) {
#ifdef __x86_64__
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(call)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  // A later call must not find the token left in this register.
  __asm__ volatile("xor %%r9d, %%r9d" ::: "r9", "cc");
  return call;
#else
  register long x8 __asm__("x8") = call;
  register long x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d;
  register long x4 __asm__("x4") = e;
  register long x5 __asm__("x5") = f;
  __asm__ volatile("svc 0\n\tmov x5, xzr"
                   : "+r"(x0), "+r"(x5)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4)
                   : "memory");
  return x0;
#endif
}
