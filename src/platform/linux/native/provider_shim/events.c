// Tells the host what a call does, and where it crashed.
// src/platform/posix/events.rs is the other end.

#include "shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <unwind.h>

enum {
  // A provider that retries in a loop should not flood the host.
  MAX_REFUSALS = 16,
  MAX_FRAMES = 48,
};

struct text image_name;

static atomic_bool has_lost_an_event;

void add_text(struct text *text, const char *more) {
  while (*more && text->length < sizeof text->bytes - 1)
    text->bytes[text->length++] = *more++;
  text->bytes[text->length] = '\0';
}

void add_number(struct text *text, long number) {
  char digits[24] = {0};
  size_t start = sizeof digits - 1;
  unsigned long rest = number < 0 ? -(unsigned long)number : number;
  do {
    digits[--start] = (char)('0' + rest % 10);
    rest /= 10;
  } while (rest != 0);
  if (number < 0)
    digits[--start] = '-';
  add_text(text, digits + start);
}

// An event is short enough for a pipe to take at once.
void emit(char kind, const char *text) {
  struct text event = {1, {kind}};
  add_text(&event, text);
  const long length = (long)event.length + 1;
  long written = -EINTR;
  while (written == -EINTR)
    written = trusted(SYS_write, EVENTS_FD, (long)event.bytes, length, 0, 0);
  if (written != length)
    has_lost_an_event = true;
}

static _Unwind_Reason_Code emit_frame(struct _Unwind_Context *frame,
                                      void *count) {
  int is_exact = 0;
  argument place = {(long)_Unwind_GetIPInfo(frame, &is_exact)};
  // A return address may be on the line after the call.
  place.number -= !is_exact;
  Dl_info found;
  struct link_map *library = NULL;
  if (dladdr1(place.address, &found, (void **)&library, RTLD_DL_LINKMAP)) {
    struct text text = {0};
    add_number(&text, place.number - (long)library->l_addr);
    add_text(&text, " ");
    add_text(&text, found.dli_fname == image_name.bytes ? IMAGE_PATH
                                                        : found.dli_fname);
    emit(EVENT_FRAME, text.bytes);
  }
  return ++*(int *)count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void emit_backtrace(void) {
  int count = 0;
  _Unwind_Backtrace(emit_frame, &count);
}

void note(char kind, const char *what) {
  static atomic_bool noted[256];
  const bool is_impurity =
      kind == EVENT_CLOCK || kind == EVENT_ENTROPY || kind == EVENT_MACHINE;
  if (is_impurity && are_libraries_starting)
    kind = EVENT_LIBRARYS_OWN;
  if (atomic_exchange(&noted[(unsigned char)kind], true))
    return;
  emit(kind, what);
  if (is_impurity)
    emit_backtrace();
}

long refuse(char kind, const char *what) {
  static atomic_int refusals;
  if (refusals < MAX_REFUSALS) {
    refusals++;
    emit(kind, what);
  }
  return -EACCES;
}

void emit_complete(void) {
  if (!has_lost_an_event)
    emit(EVENT_COMPLETE, "");
}

// If the process's state makes any of this fault, it ends by that signal.
static void on_crash(int signal) {
  struct text text = {0};
  add_number(&text, signal);
  emit(EVENT_CRASHED, text.bytes);
  emit_backtrace();
  trusted(SYS_exit_group, 128 + signal, 0, 0, 0, 0);
}

// The host signals the whole group, and the helper itself has no call to
// report.
static void on_time_up(int signal) {
  if (is_in_call)
    on_crash(signal);
}

void install_crash_handlers(void) {
  static char room[256 << 10];
  const stack_t stack = {.ss_sp = room, .ss_size = sizeof room};
  sigaltstack(&stack, NULL);
  const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
  const struct sigaction action = {.sa_handler = on_crash,
                                   .sa_flags = SA_ONSTACK};
  for (size_t at = 0; at < COUNT(signals); at++)
    sigaction(signals[at], &action, NULL);
  const struct sigaction time_up = {.sa_handler = on_time_up,
                                    .sa_flags = SA_ONSTACK | SA_RESTART};
  sigaction(SIGXCPU, &time_up, NULL);
}
