// Logs every path that Clang looks at, found or not, which no depfile does.
// src/platform/preload/watch.rs reads the log.

#include "shim.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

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
// src/platform/files.rs.
static bool settled(const struct stat *file) {
  struct timespec now;
  (void)clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return nanos(now) >=
         nanos(file->st_ctim) + (file->st_ctim.tv_nsec ? 1 : COARSE_TICK_NANOS);
}

static long examine(const char *path, int fd, struct stat *file) {
  return fd >= 0 ? syscall(SYS_fstat, fd, file)
                 : syscall(SYS_newfstatat, AT_FDCWD, path, file, 0);
}

// Logs what is at `path`. `fd` is the file if Clang opened it, and `error` is
// what Clang was told.
static void note(const char *path, int fd, int error, char folder_kind) {
  const int saved = errno;
  struct stat file = {0};
  char kind = SEEN_UNSURE;
  if (examine(path, fd, &file) != 0) {
    if (error == errno && (error == ENOENT || error == ENOTDIR))
      kind = SEEN_MISSING;
    else if (errno == EACCES && (error == EACCES || error == 0))
      kind = SEEN_FORBIDDEN;
  } else if (S_ISDIR(file.st_mode)) {
    kind = folder_kind;
  } else if (S_ISREG(file.st_mode) && (error == 0 || error == ENOTDIR)) {
    const bool ours = strncmp(path, "/proc/", 6) == 0;
    for (int i = 0; i < 20 && !ours && !settled(&file); i++) {
      nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
      examine(path, fd, &file);
    }
    kind = settled(&file) ? SEEN_FILE : SEEN_UNSURE;
  }
  char line[PATH_MAX + 128];
  const int length =
      snprintf(line, sizeof line, "%c %lu %lu %ld %lld %lld %.*s", kind,
               file.st_dev, file.st_ino, file.st_size, nanos(file.st_mtim),
               nanos(file.st_ctim), PATH_MAX, path);
  // A log with a gap would vouch for too little. Without the descriptor there
  // is no log at all, and nothing is stored.
  if (write(WATCH_FD, line, (size_t)length + 1) != length + 1 && errno != EBADF)
    abort();
  errno = saved;
}

static int note_library(struct dl_phdr_info *library, size_t size, void *data) {
  (void)size;
  (void)data;
  if (library->dlpi_name[0] == '/')
    note(library->dlpi_name, -1, 0, SEEN_FOLDER);
  return 0;
}

// The `clang` program is a stub. What identifies the compiler is all that the
// loader mapped.
__attribute__((constructor)) static void note_program(void) {
  if (getenv(WATCH_PROGRAM_VARIABLE)) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives an address.
    note((const char *)getauxval(AT_EXECFN), -1, 0, SEEN_FOLDER);
    dl_iterate_phdr(note_library, NULL);
  }
}

// The assembler opens files behind the back of Clang's virtual file system.
// Returns -1 unless the file is unsaved.
static int open_unsaved(const char *path, int flags) {
  const char *copies = getenv(UNSAVED_VARIABLE);
  if (!copies || (flags & O_ACCMODE) != O_RDONLY || (flags & O_DIRECTORY))
    return -1;
  char real[PATH_MAX];
  const char *new_name = "";
  if (!realpath(path, real)) {
    // It may never have been saved.
    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    new_name = slash ? slash + 1 : path;
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(new_name - path),
                   path);
    if (!realpath(folder, real))
      return -1;
  }
  char copy[3 * PATH_MAX];
  (void)snprintf(copy, sizeof copy, "%s%s%s%s", copies, real,
                 *new_name ? "/" : "", new_name);
  struct stat file;
  if (examine(copy, -1, &file) != 0 || !S_ISREG(file.st_mode))
    return -1;
  const int fd = (int)syscall(SYS_openat, AT_FDCWD, copy, flags, 0);
  if (fd < 0)
    abort();
  note(copy, fd, 0, SEEN_FOLDER);
  // The look at the file itself lets the host see by which path it was reached.
  note(path, -1, *new_name ? ENOENT : 0, SEEN_FOLDER);
  return fd;
}

static int traced_open(int folder, const char *path, int flags, mode_t mode) {
  resident_before_open(path);
  const int unsaved = folder == AT_FDCWD ? open_unsaved(path, flags) : -1;
  if (unsaved >= 0)
    return unsaved;
  const int fd = (int)syscall(SYS_openat, folder, path, flags, mode);
  if ((flags & O_ACCMODE) == O_RDONLY && (folder == AT_FDCWD || path[0] == '/'))
    note(path, fd, fd < 0 ? errno : 0, SEEN_FOLDER);
  resident_after_open(path, fd);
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
  note(path, -1, outcome < 0 ? errno : 0, SEEN_FOLDER);
  return (int)outcome;
}

// Programs built for glibc before 2.33 call the `__x` names, and fortified
// ones call the `_2` names.
// NOLINTBEGIN(bugprone-reserved-identifier)
int __open_2(const char *path, int flags) { return open(path, flags); }
int __open64_2(const char *path, int flags) { return open(path, flags); }
int __xstat(int version, const char *path, struct stat *out) {
  (void)version;
  return noted(path, syscall(SYS_newfstatat, AT_FDCWD, path, out, 0));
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
  const int outcome = (int)syscall(SYS_faccessat, AT_FDCWD, path, mode);
  note(path, -1, outcome < 0 && errno != EACCES ? errno : 0, SEEN_FOLDER);
  return outcome;
}

// The C library opens a stream without calling `open`. pkg-config uses these.
FILE *fopen(const char *path, const char *mode) {
  FILE *stream =
      REAL(fopen, FILE * (*)(const char *, const char *))(path, mode);
  if (mode[0] == 'r')
    note(path, stream ? fileno(stream) : -1, stream ? 0 : errno, SEEN_FOLDER);
  return stream;
}

FILE *fopen64(const char *path, const char *mode) { return fopen(path, mode); }

DIR *opendir(const char *path) {
  DIR *folder = REAL(opendir, DIR * (*)(const char *))(path);
  note(path, -1, folder ? 0 : errno, SEEN_LISTING);
  return folder;
}
