// Preloaded into Clang. It changes nothing that Clang computes, and has two
// jobs.
//
// It logs every path that Clang looks at, found or not, which no depfile does.
// src/clang/trace.rs reads the log.
//
// In a resident compiler it stops Clang at the end of the prelude, and forks
// it once per provider. src/clang/resident.rs is the other end.

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TRACE_FD = 101, CONTROL_FD = 105 };
#define SOURCE_PATH "/proc/self/fd/102"
#define FORK_PATH "/proc/self/fd/fork"

// Each call site finds the C library's own function once.
#define REAL(name, type)                                                       \
  ({                                                                           \
    static void *found;                                                        \
    if (!found)                                                                \
      found = dlsym(RTLD_NEXT, #name);                                         \
    (type) found;                                                              \
  })

static long long nanos(struct timespec time) {
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

// Whether a later write is sure to change the file's stamp. See
// src/store/stamp.rs.
static bool settled(const struct stat *file) {
  struct timespec now;
  (void)clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return nanos(now) >=
         nanos(file->st_ctim) + (file->st_ctim.tv_nsec ? 1 : 2000000000LL);
}

static long examine(const char *path, int fd, struct stat *file) {
  return fd >= 0 ? syscall(SYS_fstat, fd, file) : syscall(SYS_stat, path, file);
}

// Logs what is at `path`. `fd` is the file if Clang opened it, and `error` is
// what Clang was told.
static void note(const char *path, int fd, int error, char folder_kind) {
  const int saved = errno;
  struct stat file = {0};
  char kind = 'U';
  if (examine(path, fd, &file) != 0) {
    if (error == errno && (error == ENOENT || error == ENOTDIR))
      kind = 'M';
  } else if (S_ISDIR(file.st_mode)) {
    kind = folder_kind;
  } else if (S_ISREG(file.st_mode) && (error == 0 || error == ENOTDIR)) {
    const bool ours = strncmp(path, "/proc/", 6) == 0;
    for (int i = 0; i < 20 && !ours && !settled(&file); i++) {
      nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
      examine(path, fd, &file);
    }
    kind = settled(&file) ? 'F' : 'U';
  }
  char line[PATH_MAX + 128];
  const int length =
      snprintf(line, sizeof line, "%c %lu %lu %ld %lld %lld %.*s", kind,
               file.st_dev, file.st_ino, file.st_size, nanos(file.st_mtim),
               nanos(file.st_ctim), PATH_MAX, path);
  // A log with a gap would vouch for too little. Without the descriptor there
  // is no log at all, and nothing is stored.
  if (write(TRACE_FD, line, (size_t)length + 1) != length + 1 && errno != EBADF)
    abort();
  errno = saved;
}

static int note_library(struct dl_phdr_info *library, size_t size, void *data) {
  (void)size;
  (void)data;
  if (library->dlpi_name[0] == '/')
    note(library->dlpi_name, -1, 0, 'D');
  return 0;
}

// The `clang` program is a stub. What identifies the compiler is all that the
// loader mapped.
__attribute__((constructor)) static void note_program(void) {
  if (getenv("COSMO_EVAL_TRACE_PROGRAM")) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives an address.
    note((const char *)getauxval(AT_EXECFN), -1, 0, 'D');
    dl_iterate_phdr(note_library, NULL);
  }
}

// A resident's main file is all blanks. Clang maps it at the start but reads
// it only after the prelude, so each fork can put a provider there. The
// provider is then the main file, as in a plain compile.
static int source_fd = -1;
static char *source_text;
static size_t source_size;

enum { READY = -1, UNUSABLE = -2, REPORTED = 199, SPARES = 2 };

static void report(int status) {
  send(CONTROL_FD, &status, sizeof status, MSG_NOSIGNAL);
}

// Reports before the kernel takes the process apart, which is slow.
static void finish(int code, void *unused) {
  (void)unused;
  report(W_EXITCODE(code, 0));
  _exit(REPORTED);
}

static void stop(int signal_number) {
  (void)signal_number;
  (void)signal(SIGTERM, SIG_IGN);
  kill(0, SIGTERM);
  while (wait(NULL) > 0) {
  }
  _exit(0);
}

// Waits for a provider and the files for its object, diagnostics and log.
static void take_job(void) {
  int fds[4];
  char byte = 0;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fds)];
  struct iovec part = {&byte, 1};
  struct msghdr message = {.msg_iov = &part,
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = sizeof control};
  if (recvmsg(CONTROL_FD, &message, 0) != 1 || !CMSG_FIRSTHDR(&message))
    _exit(REPORTED + 1);
  memcpy(fds, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof fds);
  if (mprotect(source_text, source_size, PROT_READ | PROT_WRITE) != 0 ||
      pread(fds[0], source_text, source_size, 0) < 0 ||
      dup2(fds[1], STDOUT_FILENO) < 0 || dup2(fds[2], STDERR_FILENO) < 0 ||
      dup2(fds[3], TRACE_FD) < 0)
    _exit(REPORTED + 1);
  on_exit(finish, NULL);
}

// Returns only in a fork that has a provider to compile. One fork waits while
// another works, so forking is off the request's path.
static void serve(void) {
  if (!source_text) {
    report(UNUSABLE);
    _exit(0);
  }
  const pid_t parent = getpid();
  (void)signal(SIGTERM, stop);
  report(READY);
  for (int spares = 0;; spares--) {
    for (; spares < SPARES; spares++) {
      const pid_t child = fork();
      if (child < 0)
        stop(0);
      if (child == 0) {
        (void)signal(SIGTERM, SIG_DFL);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
          _exit(0);
        take_job();
        return;
      }
    }
    int status = 0;
    if (wait(&status) < 0 || status != W_EXITCODE(REPORTED, 0)) {
      report(status);
      stop(0);
    }
  }
}

static int traced_open(int folder, const char *path, int flags, mode_t mode) {
  if (strcmp(path, FORK_PATH) == 0 && getenv("COSMO_EVAL_RESIDENT")) {
    unsetenv("COSMO_EVAL_RESIDENT");
    serve();
  }
  const int fd = (int)syscall(SYS_openat, folder, path, flags, mode);
  if ((flags & O_ACCMODE) == O_RDONLY && (folder == AT_FDCWD || path[0] == '/'))
    note(path, fd, fd < 0 ? errno : 0, 'D');
  if (!source_text)
    source_fd = strcmp(path, SOURCE_PATH) == 0 ? fd : -1;
  return fd;
}

#define OPEN(name, folder, ...)                                                \
  int name(__VA_ARGS__, int flags, ...) {                                      \
    va_list rest;                                                              \
    va_start(rest, flags);                                                     \
    const mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;   \
    va_end(rest);                                                              \
    return traced_open(folder, path, flags, mode);                             \
  }
OPEN(open, AT_FDCWD, const char *path)
OPEN(open64, AT_FDCWD, const char *path)
OPEN(openat, folder, int folder, const char *path)
OPEN(openat64, folder, int folder, const char *path)

static int noted(const char *path, long outcome) {
  note(path, -1, outcome < 0 ? errno : 0, 'D');
  return (int)outcome;
}

// Programs built for glibc before 2.33 call the `__x` names, and fortified
// ones call the `_2` names.
// NOLINTBEGIN(bugprone-reserved-identifier)
int __open_2(const char *path, int flags) { return open(path, flags); }
int __open64_2(const char *path, int flags) { return open(path, flags); }
int __xstat(int version, const char *path, struct stat *out) {
  (void)version;
  return noted(path, syscall(SYS_stat, path, out));
}
int __xstat64(int version, const char *path, struct stat64 *out) {
  return __xstat(version, path, (struct stat *)out);
}
// NOLINTEND(bugprone-reserved-identifier)

int stat(const char *path, struct stat *out) { return __xstat(0, path, out); }
int stat64(const char *path, struct stat64 *out) {
  return __xstat64(0, path, out);
}

int access(const char *path, int mode) {
  const int outcome = (int)syscall(SYS_access, path, mode);
  note(path, -1, outcome < 0 && errno != EACCES ? errno : 0, 'D');
  return outcome;
}

// The C library opens a stream without calling `open`. pkg-config uses these.
FILE *fopen(const char *path, const char *mode) {
  FILE *stream =
      REAL(fopen, FILE * (*)(const char *, const char *))(path, mode);
  if (mode[0] == 'r')
    note(path, stream ? fileno(stream) : -1, stream ? 0 : errno, 'D');
  return stream;
}

FILE *fopen64(const char *path, const char *mode) { return fopen(path, mode); }

DIR *opendir(const char *path) {
  DIR *folder = REAL(opendir, DIR * (*)(const char *))(path);
  note(path, -1, folder ? 0 : errno, 'L');
  return folder;
}

void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives an address.
  void *mapped = (void *)syscall(SYS_mmap, at, size, access, flags, fd, offset);
  if (fd >= 0 && fd == source_fd && !source_text && mapped != MAP_FAILED) {
    source_text = mapped;
    source_size = size;
  }
  return mapped;
}

void *mmap64(void *at, size_t size, int access, int flags, int fd,
             off64_t offset) {
  return mmap(at, size, access, flags, fd, offset);
}
