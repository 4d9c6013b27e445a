// Stops a resident Clang at the end of the preamble, and forks it once per
// provider. src/platform/preload/resident.rs is the other end.

#include "shim.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// A resident's main file is all blanks. Clang maps it at the start but reads
// it only after the preamble, so each fork can put a provider there. The
// provider is then the main file, as in a plain compile.
static int source_fd = -1;
static char *source_text;
static size_t source_size;

enum { REPORTED = 199, SPARES = 2 };

static void report(int status) {
  send(CONTROL_FD, &status, sizeof status, MSG_NOSIGNAL);
}

// Reports before the kernel takes the process apart, which is slow.
static void finish(int code, void *unused) {
  (void)unused;
  report(W_EXITCODE(code, 0));
  pages_record();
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
      dup2(fds[3], WATCH_FD) < 0)
    _exit(REPORTED + 1);
  on_exit(finish, NULL);
}

// Returns only in a fork that has a provider to compile. One fork waits while
// another works, so forking is off the request's path.
static void serve(void) {
  if (!source_text) {
    report(RESIDENT_UNUSABLE);
    _exit(0);
  }
  const pid_t parent = getpid();
  (void)signal(SIGTERM, stop);
  pages_prepare();
  report(RESIDENT_READY);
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
        pages_replay();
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

void resident_before_open(const char *path) {
  if (strcmp(path, FORK_PATH) == 0 && getenv(RESIDENT_VARIABLE)) {
    unsetenv(RESIDENT_VARIABLE);
    serve();
  }
}

static bool is_source(const char *path) {
  const size_t length = strlen(DESCRIPTOR_FOLDER);
  return strncmp(path, DESCRIPTOR_FOLDER, length) == 0 &&
         strtol(path + length, NULL, 10) == SOURCE_FD;
}

void resident_after_open(const char *path, int fd) {
  if (!source_text)
    source_fd = is_source(path) ? fd : -1;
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
