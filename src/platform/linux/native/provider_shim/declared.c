// What a call may read, and which of that a path leads to.

#include "shim.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

const char *request = "";

const char *field(const char *from, char kind) {
  while (*from && *from != kind)
    from += strlen(from) + 1;
  return *from ? from + 1 : NULL;
}

const char *next_field(const char *value, char kind) {
  return field(value + strlen(value) + 1, kind);
}

bool examine(struct given_path given, int flags, struct stat *found) {
  return trusted(SYS_newfstatat, given.folder, (long)given.path, (long)found,
                 flags, 0) == 0;
}

// The path that a descriptor was opened by. `path` has room for PATH_MAX.
bool path_of_descriptor(long descriptor, char *path) {
  struct text link = {0};
  add_text(&link, DESCRIPTOR_FOLDER);
  add_number(&link, (int)descriptor);
  const long length =
      trusted(SYS_readlinkat, 0, (long)link.bytes, (long)path, PATH_MAX - 1, 0);
  path[length < 0 ? 0 : length] = '\0';
  return length >= 0;
}

// Adds each part of `rest` to a path.
static bool append_parts(char *path, const char *rest) {
  size_t length = strcmp(path, "/") == 0 ? 0 : strlen(path);
  while (*rest) {
    const size_t part = strcspn(rest, "/");
    if (length + part + 2 > PATH_MAX)
      return false;
    if (part > 1 || (part == 1 && *rest != '.')) {
      path[length++] = '/';
      memcpy(path + length, rest, part);
      length += part;
      path[length] = '\0';
    }
    rest += part + (rest[part] == '/');
  }
  return true;
}

// The path without links or `..`. The end of it need not exist.
static bool real_path(struct given_path given, char *real) {
  size_t length = strlen(given.path);
  if (length >= PATH_MAX)
    return false;
  for (;;) {
    memcpy(real, given.path, length);
    real[length] = '\0';
    const long opened = trusted(SYS_openat, given.folder,
                                (long)(length ? real : "."), O_PATH, 0, 0);
    if (opened >= 0) {
      const bool is_known = path_of_descriptor(opened, real);
      trusted(SYS_close, opened, 0, 0, 0, 0);
      return is_known && append_parts(real, given.path + length);
    }
    if (length == 0)
      return false;
    do
      length--;
    while (length > 0 && given.path[length - 1] != '/');
  }
}

static bool is_within(const char *path, const char *folder) {
  const size_t length = strlen(folder);
  return strncmp(path, folder, length) == 0 &&
         (length == 1 || path[length] == '/' || path[length] == '\0');
}

bool is_declared_file(const struct stat *found) {
  struct text identity = {0};
  add_number(&identity, (long)found->st_dev);
  add_text(&identity, " ");
  add_number(&identity, (long)found->st_ino);
  const char *file = field(request, FIELD_FILE);
  while (file && strcmp(file, identity.bytes) != 0)
    file = next_field(file, FIELD_FILE);
  return file != NULL;
}

bool is_in_declared_folder(struct given_path given) {
  char real[PATH_MAX];
  const char *folder = field(request, FIELD_FOLDER);
  if (!folder || !real_path(given, real))
    return false;
  while (folder && !is_within(real, folder))
    folder = next_field(folder, FIELD_FOLDER);
  return folder != NULL;
}

const char *unsaved_copy(struct given_path given) {
  char real[PATH_MAX];
  const char *file = field(request, FIELD_UNSAVED);
  if (!file || !real_path(given, real))
    return NULL;
  while (file && strcmp(file, real) != 0)
    file = next_field(file, FIELD_UNSAVED);
  return file ? next_field(file, FIELD_COPY) : NULL;
}

bool hides_new_file(struct given_path given) {
  char real[PATH_MAX];
  const char *file = field(request, FIELD_NEW_FILE);
  if (!file || !real_path(given, real))
    return false;
  while (file && !is_within(file, real))
    file = next_field(file, FIELD_NEW_FILE);
  return file != NULL;
}
