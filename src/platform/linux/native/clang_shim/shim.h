// A library that is preloaded into Clang. It changes nothing that Clang
// computes.

#pragma once
#define _GNU_SOURCE

#include "../shared.h"

#pragma GCC visibility push(hidden)

void resident_before_open(const char *path);
void resident_after_open(const char *path, int fd);

void pages_prepare(void);
void pages_record(void);
void pages_replay(void);

#pragma GCC visibility pop
