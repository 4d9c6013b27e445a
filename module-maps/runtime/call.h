// The call runtime: it reads an entry's input, and writes its value and its
// queries to a channel where no print can damage them.
//
// It is C that is also C++. The loader's shim and an executable's main.cpp each
// include it once, and define `spell_real`.

#pragma once

#include "frames.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// These mirror `__kind` and `__host` in ../adapter.hpp.
enum {
  KIND_TEXT,
  KIND_MACRO,
  KIND_SIGNED_INTEGER,
  KIND_UNSIGNED_INTEGER,
  KIND_FLOATING,
  KIND_NULL_POINTER,
};

enum { NUMBER_BYTES = 128 };

struct host {
  const char *input;
  size_t input_size;
  void (*give)(int kind, const void *value, size_t size);
  const char *(*ask)(const char *query, size_t size, size_t *answer_size);
  size_t (*spell)(int kind, const void *value, size_t size, char *room);
};

// How the process ends when the host has gone.
enum { HOST_GONE = 86 };

// Spells a floating value with the C++ library's `std::to_chars`.
static size_t spell_real(const void *value, size_t size, char *room);

static int channel;

// Keeps a query and its answer together when threads ask at once.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

// It leaves `errno` as the provider had it.
static void transfer(bool is_reading, char *bytes, size_t size) {
  const int saved = errno;
  while (size > 0) {
    const ssize_t count =
        is_reading ? read(channel, bytes, size) : write(channel, bytes, size);
    if (count < 0 && errno == EINTR)
      continue;
    if (count <= 0)
      _exit(HOST_GONE);
    bytes += count;
    size -= (size_t)count;
  }
  errno = saved;
}

static void write_frame(char tag, const void *body, size_t size) {
  // A short frame is written at once, so that the host wakes only once.
  char start[HEADER_BYTES + 4096];
  const size_t room = sizeof start - HEADER_BYTES;
  const size_t first = size < room ? size : room;
  start[0] = tag;
  for (int at = 1; at < HEADER_BYTES; at++)
    start[at] = (char)(size >> (8 * (at - 1)));
  memcpy(start + HEADER_BYTES, body, first);
  transfer(false, start, HEADER_BYTES + first);
  transfer(false, (char *)body + first, size - first);
}

static size_t body_size(const char *header) {
  size_t size = 0;
  for (int at = HEADER_BYTES - 1; at > 0; at--)
    size = size << 8 | (unsigned char)header[at];
  return size;
}

// The body lasts until the process ends.
static const char *read_frame(size_t *size) {
  char header[HEADER_BYTES];
  transfer(true, header, sizeof header);
  *size = body_size(header);
  char *body = (char *)malloc(*size + 1);
  transfer(true, body, *size);
  return body;
}

static size_t spell_integer(const void *value, size_t size, bool is_negative,
                            char *room) {
  unsigned __int128 bits = 0;
  memset(&bits, is_negative ? 0xff : 0, sizeof bits);
  memcpy(&bits, value, size);
  unsigned __int128 rest = is_negative ? -bits : bits;
  char text[48];
  size_t start = sizeof text;
  do {
    text[--start] = (char)('0' + rest % 10);
    rest /= 10;
  } while (rest != 0);
  if (is_negative)
    text[--start] = '-';
  memcpy(room, text + start, sizeof text - start);
  return sizeof text - start;
}

static size_t spell(int kind, const void *value, size_t size, char *room) {
  if (kind == KIND_FLOATING)
    return spell_real(value, size, room);
  const bool has_top_bit = (((const char *)value)[size - 1] & 0x80) != 0;
  return spell_integer(value, size, kind == KIND_SIGNED_INTEGER && has_top_bit,
                       room);
}

static void give(int kind, const void *value, size_t size) {
  char number[NUMBER_BYTES];
  pthread_mutex_lock(&turn);
  if (kind == KIND_TEXT)
    write_frame(TEXT, size ? value : "", size);
  else if (kind == KIND_MACRO)
    write_frame(MACRO, value, size);
  else if (kind == KIND_NULL_POINTER)
    write_frame(NULL_POINTER, "", 0);
  else
    write_frame(TEXT, number, spell(kind, value, size, number));
  pthread_mutex_unlock(&turn);
}

static const char *ask(const char *query, size_t size, size_t *answer_size) {
  pthread_mutex_lock(&turn);
  write_frame(QUERY, query, size);
  const char *answer = read_frame(answer_size);
  pthread_mutex_unlock(&turn);
  return answer;
}

// `dispatch` is the function that follows every provider's text.
static void call_entry(void (*dispatch)(int, struct host *), int entry) {
  static struct host host = {NULL, 0, give, ask, spell};
  host.input = read_frame(&host.input_size);
  dispatch(entry, &host);
}
