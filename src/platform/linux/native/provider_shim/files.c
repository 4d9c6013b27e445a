// Carries out or refuses a provider's trapped use of a path.
//
// It never gives a made-up answer. A call works as it would anywhere, and the
// host learns what was read; or it is refused, and the host learns that.

#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum standing {
  DECLARED,
  // It is in a declared folder, and its stamp becomes an input of the result.
  IN_FOLDER,
  // It becomes an input of the result, whether or not it is there.
  RECORDED,
  // It describes the machine as it is now, so the result is not stored.
  MACHINE,
  FORBIDDEN,
};

// The longest path that fits in an event, beside its stamp.
enum { MAX_RECORDED_PATH = 900 };

// `places` are the starts of paths, each followed by a colon.
static bool starts_with_any(const char *path, const char *places) {
  const size_t length = strlen(path);
  const bool leaves = strstr(path, "/../") ||
                      (length >= 3 && strcmp(path + length - 3, "/..") == 0);
  for (; *places && !leaves; places += strcspn(places, ":") + 1) {
    if (strncmp(path, places, strcspn(places, ":")) == 0)
      return true;
  }
  return false;
}

static enum standing standing_of(struct given_path given) {
  struct stat found;
  const bool exists = examine(given, 0, &found);
  const bool only_searches =
      given.caller == LATE_LOADER && (!exists || S_ISDIR(found.st_mode));
  if (given.caller == LOADER || only_searches ||
      starts_with_any(given.path, RUNTIME_DATA))
    return RECORDED;
  if (exists && is_declared_file(&found))
    return DECLARED;
  if (is_in_declared_folder(given))
    return IN_FOLDER;
  // A library may read its settings as it starts. They are inputs like any
  // other.
  if (are_libraries_starting) {
    const bool is_plain =
        *given.path == '/' &&
        !starts_with_any(given.path, "/proc:/sys:/dev:") &&
        (!exists || S_ISREG(found.st_mode) || S_ISDIR(found.st_mode));
    return is_plain ? RECORDED : MACHINE;
  }
  return starts_with_any(given.path, MACHINE_FILES) ? MACHINE : FORBIDDEN;
}

static long nanoseconds(struct timespec time) {
  return (long)((unsigned long)time.tv_sec * 1000000000 + time.tv_nsec);
}

// `kind` is what the record says of a path that is there. A path that an event
// cannot carry whole leaves a gap in the record, and the host is told that.
static void report(struct given_path given, char event, char kind) {
  char start[PATH_MAX] = "";
  const bool is_relative = (int)given.folder != AT_FDCWD && *given.path != '/';
  if ((is_relative && !path_of_descriptor(given.folder, start)) ||
      strlen(start) + strlen(given.path) > MAX_RECORDED_PATH) {
    note(EVENT_UNRECORDED, given.path);
    return;
  }
  struct stat found = {0};
  struct text record = {1, {kind}};
  if (!examine(given, 0, &found))
    record.bytes[0] = SEEN_MISSING;
  const long stamp[] = {(long)found.st_dev, (long)found.st_ino, found.st_size,
                        nanoseconds(found.st_mtim), nanoseconds(found.st_ctim)};
  for (size_t at = 0; at < COUNT(stamp); at++) {
    add_text(&record, " ");
    add_number(&record, stamp[at]);
  }
  add_text(&record, " ");
  add_text(&record, start);
  add_text(&record, is_relative ? "/" : "");
  add_text(&record, given.path);
  emit(event, record.bytes);
}

void record_path(struct given_path given) {
  if (starts_with_any(given.path, "/proc/:/etc/ld.so.cache:"))
    return;
  struct stat found;
  if (!examine(given, 0, &found) || S_ISREG(found.st_mode))
    report(given, EVENT_LOADED, SEEN_FILE);
  else if (S_ISDIR(found.st_mode) && given.caller == PROVIDER)
    report(given, EVENT_LOADED, SEEN_LISTING);
}

// Tells the host what the use of a path means for the result.
static enum standing admit(struct given_path given) {
  const enum standing standing = standing_of(given);
  if (standing == IN_FOLDER)
    report(given, EVENT_USED, SEEN_FILE);
  else if (standing == RECORDED)
    record_path(given);
  else if (standing == MACHINE)
    note(EVENT_MACHINE, given.path);
  return standing;
}

static long open_as_asked(struct given_path given, const char *path,
                          int flags) {
  const long outcome =
      trusted(SYS_openat, given.folder, (long)path, flags, 0, 0);
  if (outcome == -EMFILE || outcome == -ENFILE || outcome == -ENOMEM)
    note(EVENT_EXHAUSTED, "open");
  // That was Landlock, or the file's mode, and neither is an input.
  if (outcome == -EACCES && given.caller != LOADER)
    return refuse(EVENT_READ, given.path);
  return outcome;
}

long open_path(struct given_path given, int flags) {
  const char *path = given.path;
  if (strcmp(path, "/dev/null") == 0)
    return open_as_asked(given, path, flags);
  if ((flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)))
    return refuse(EVENT_WRITE, path);
  if (strcmp(path, "/dev/urandom") == 0 || strcmp(path, "/dev/random") == 0) {
    note(EVENT_ENTROPY, path);
    return open_as_asked(given, path, flags);
  }
  const char *copy = unsaved_copy(given);
  if (copy)
    return open_as_asked(given, copy, flags);
  if (admit(given) == FORBIDDEN)
    return refuse(EVENT_READ, path);
  if (given.caller == PROVIDER && hides_new_file(given)) {
    struct text action = {0};
    add_text(&action, "list ");
    add_text(&action, path);
    add_text(&action, ", whose unsaved files only `input.list` shows");
    return refuse(EVENT_OTHER, action.bytes);
  }
  return open_as_asked(given, path, flags);
}

long look_at_path(struct given_path given, long call, long c, long d) {
  const char *copy = unsaved_copy(given);
  if (copy)
    return trusted(call, given.folder, (long)copy, c, d, 0);
  const enum standing standing = admit(given);
  if (standing == FORBIDDEN)
    return refuse(EVENT_LOOK, given.path);
  if (standing == DECLARED)
    note(EVENT_METADATA, given.path);
  return trusted(call, given.folder, (long)given.path, c, d, 0);
}

// A link itself is no input.
long look_at_link(struct given_path given, long call, long c, long d) {
  struct stat found;
  if (given.caller == PROVIDER && examine(given, AT_SYMLINK_NOFOLLOW, &found) &&
      S_ISLNK(found.st_mode)) {
    struct text link = {0};
    add_text(&link, "the link ");
    add_text(&link, given.path);
    note(EVENT_MACHINE, link.bytes);
  }
  return look_at_path(given, call, c, d);
}
