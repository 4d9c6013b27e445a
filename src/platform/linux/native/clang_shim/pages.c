// Page faults are half the time of a small compile in a new fork. So a fork
// that has finished lists the pages that it used, and one that waits maps them
// ahead of time.
//
// The list is only a hint. Mapping a page changes no byte of it, so an entry
// that is torn or out of date does no harm.

#include "shim.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_RUNS = 8192, HEAP_ROOM = 16 << 20 };

struct run {
  char *start;
  size_t size;
  int advice;
};

// Shared by a resident and all of its forks.
static struct {
  size_t count;
  struct run runs[MAX_RUNS];
} *used;

void pages_prepare(void) {
  void *shared = mmap(NULL, sizeof *used, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  used = shared == MAP_FAILED ? NULL : shared;
  // Only memory that is there before the fork can be mapped ahead.
  mallopt(M_MMAP_THRESHOLD, 2 * HEAP_ROOM);
  mallopt(M_TRIM_THRESHOLD, 2 * HEAP_ROOM);
  void *volatile room = malloc(HEAP_ROOM);
  free(room);
}

// How to map a page again, from its entry in /proc/self/pagemap. A fork
// inherits the pages that it still shares with the resident.
static int advice_for(uint64_t entry) {
  const uint64_t present = 1ULL << 63, file = 1ULL << 61, own = 1ULL << 56;
  if (!(entry & present))
    return 0;
  if (entry & file)
    return MADV_POPULATE_READ;
  return entry & own ? MADV_POPULATE_WRITE : 0;
}

// Appends the runs of one mapping, and returns the new count.
static size_t record_mapping(int pagemap, char *at, const char *end,
                             size_t count) {
  const size_t first = count;
  const size_t page = (size_t)getpagesize();
  uint64_t entries[512];
  while (at < end) {
    const ssize_t bytes = pread(pagemap, entries, sizeof entries,
                                (off_t)((uintptr_t)at / page * 8));
    if (bytes <= 0)
      break;
    for (ssize_t i = 0; i < bytes / 8 && at < end; i++, at += page) {
      const int advice = advice_for(entries[i]);
      struct run *last = count > first ? &used->runs[count - 1] : NULL;
      if (last && last->advice == advice && last->start + last->size == at)
        last->size += page;
      else if (advice && count < MAX_RUNS)
        used->runs[count++] = (struct run){at, page, advice};
    }
  }
  return count;
}

// The process ends right after this, so it closes nothing.
void pages_record(void) {
  const int pagemap =
      (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY);
  FILE *maps = fdopen(
      (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY), "r");
  if (!used || !maps)
    return;
  size_t count = 0;
  void *start = NULL;
  void *end = NULL;
  while (fscanf(maps, "%p-%p%*[^\n]", &start, &end) == 2)
    count = record_mapping(pagemap, start, end, count);
  used->count = count;
}

void pages_replay(void) {
  for (size_t i = 0; used && i < used->count; i++) {
    const struct run run = used->runs[i];
    madvise(run.start, run.size, run.advice);
  }
}
