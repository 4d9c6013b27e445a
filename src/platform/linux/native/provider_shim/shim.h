// The library that is preloaded into every process that runs a provider on
// Linux: the helper, or an executable. It is the sandbox, and tells the host
// what the provider does.
//
// Most of it runs in signal handlers, and a provider may have replaced any
// function of the C library. So that part never allocates or takes a lock, and
// makes its system calls itself.

#pragma once

#define _GNU_SOURCE
#include "../shared.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#pragma GCC visibility push(hidden)

#define COUNT(array) (sizeof(array) / sizeof *(array))

// An argument of a system call, which may be a number or an address.
typedef union {
  long number;
  void *address;
} argument;

// filter.c

extern bool is_filtered;
// Returns zero, or the error's number.
int install_filter(void);
// A system call that the filter lets pass. It returns the call's value or a
// negated error number, and leaves `errno` alone.
long trusted(long call, long a, long b, long c, long d, long e);
long system_call(long call, long a, long b, long c, long d, long e, long f);

// events.c

// Text on the stack. What does not fit is cut off.
struct text {
  size_t length;
  char bytes[1024];
};
// The name by which another process, such as a debugger, can open the image.
extern struct text image_name;

void add_text(struct text *text, const char *more);
void add_number(struct text *text, long number);

void emit(char kind, const char *text);
// Sends an event of a kind that only matters the first time.
void note(char kind, const char *what);
// Reports a refusal, and returns the result of the refused system call.
long refuse(char kind, const char *what);
// Tells the host that it has the whole record of the call, if it has.
void emit_complete(void);
void install_crash_handlers(void);

// traps.c

// Whether the image and its libraries are still being loaded.
extern bool is_loading;
void install_trap_handler(void);

// declared.c

// The fields of the call's request, each of which is a letter and a string.
extern const char *request;
// The value of the first such field at or after `from`, or null.
const char *field(const char *from, char kind);
const char *next_field(const char *value, char kind);

// A path as a system call was given it. The loader may read any library, and
// the provider only what it declared. Once the provider runs, the loader may
// search anywhere, as for a character set, but reads only what the provider
// could.
struct given_path {
  long folder;
  const char *path;
  enum { LOADER, LATE_LOADER, PROVIDER } caller;
};

bool examine(struct given_path given, int flags, struct stat *found);
bool path_of_descriptor(long descriptor, char *path);
bool is_declared_file(const struct stat *found);
bool is_in_declared_folder(struct given_path given);
// The copy that stands for the file if it is unsaved, or null.
const char *unsaved_copy(struct given_path given);
// Whether it is a folder whose listing lacks the way to an unsaved file.
bool hides_new_file(struct given_path given);

// files.c

long open_path(struct given_path given, int flags);
// For a call that asks about a file without opening it. `c` and `d` are its
// arguments after the path.
long look_at_path(struct given_path given, long call, long c, long d);
long look_at_link(struct given_path given, long call, long c, long d);
// Makes a path an input of the result, whether or not it is there.
void record_path(struct given_path given);

// libraries.c

void record_loaded_libraries(void);

// libc.c

// Whether a provider is about to run, so that what follows is its doing.
extern bool is_in_call;
// Whether shared libraries are still running their initializers.
extern bool are_libraries_starting;
// Which event a call of `getrandom` with these flags is.
char entropy_event(unsigned flags);
// Seconds added to the calendar, for a purity check.
extern long clock_shift;

#pragma GCC visibility pop
