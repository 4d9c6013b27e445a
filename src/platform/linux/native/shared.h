// The numbers and names that Rust and the preloaded libraries agree on.
// build.rs copies them into Rust, so each has a line of its own.

#pragma once

// The descriptors that a child is given. They are low enough for `ulimit -n
// 64`, and each has two digits.
enum {
  CHANNEL_FD = 18,
  EVENTS_FD = 19,
  SHIM_FD = 20,
  WATCH_FD = 21,
  SOURCE_FD = 22,
  PREAMBLE_FD = 23,
  OWN_HEADER_FD = 24,
  CONTROL_FD = 25,
  PRODUCT_FD = 26,
  SCRATCH_FD = 27,
  IMAGE_FD = 28,
  CACHE_FD = 29,
  FILES_READ_FD = 31,
  // All of the above are below this, so a descriptor can wait here.
  FIRST_SPARE_FD = 32,
};

// Where a process opens its own descriptors. It needs no quoting anywhere.
#define DESCRIPTOR_FOLDER "/proc/self/fd/"

// Where a provider's process finds its image, at IMAGE_FD.
#define IMAGE_PATH "/proc/self/fd/28"

// What an image exports: its initializers, in a list that ends with a null, and
// the function that calls an entry.
#define INITIALIZERS_SYMBOL "__cosmo_eval_initializers"
#define DISPATCH_SYMBOL "__cosmo_eval_dispatch"

// Tells the provider's shim that it is in an executable, and not in the helper.
#define EXECUTABLE_VARIABLE "COSMO_EVAL_EXECUTABLE"

// clang-format off
// What the C library reads for time zones, locales and character sets.
#define RUNTIME_DATA "/etc/localtime:/etc/locale.alias:/usr/share/zoneinfo:/usr/lib/locale:/usr/share/locale:/usr/lib/x86_64-linux-gnu/gconv:/usr/lib/aarch64-linux-gnu/gconv:/usr/lib64/gconv:/usr/lib/gconv:"

// What the C and C++ libraries read to describe the machine and the process.
#define MACHINE_FILES "/sys/devices/system/cpu:/sys/kernel/mm:/sys/fs/cgroup:/proc/stat:/proc/cpuinfo:/proc/meminfo:/proc/sys/vm:/proc/self/maps:/proc/self/cgroup:"
// clang-format on

// A call's request is a list of strings, each of which starts with one of
// these.
enum {
  FIELD_ENTRY = 'e',
  FIELD_MEMORY = 'm',
  FIELD_DIRECTORY = 'd',
  // These two have no value.
  FIELD_SANDBOX = 's',
  FIELD_DISTURBED = 'x',
  // The device and inode of a declared file.
  FIELD_FILE = 'f',
  FIELD_FOLDER = 'F',
  // The real path of an unsaved file. The path of its copy follows.
  FIELD_UNSAVED = 'u',
  FIELD_COPY = 'c',
  // The real path of an unsaved file that is not on disk.
  FIELD_NEW_FILE = 'n',
};

// A resident forks when it looks for this file, which never exists.
#define FORK_PATH "/proc/self/fd/fork"

#define RESIDENT_VARIABLE "COSMO_EVAL_RESIDENT"
// A folder in which each unsaved file is found by its real path.
#define UNSAVED_VARIABLE "COSMO_EVAL_UNSAVED"
#define WATCH_PROGRAM_VARIABLE "COSMO_EVAL_TRACE_PROGRAM"

// What a resident says at first. Its later replies are wait statuses.
enum {
  RESIDENT_READY = -1,
  RESIDENT_UNUSABLE = -2,
};

// The first byte of a record of a look at a path.
enum {
  SEEN_FILE = 'F',
  SEEN_FOLDER = 'D',
  SEEN_LISTING = 'L',
  SEEN_MISSING = 'M',
  SEEN_FORBIDDEN = 'P',
  SEEN_UNSURE = 'U',
};

// How long a file's stamp takes to settle where times are whole seconds.
enum {
  COARSE_TICK_NANOS = 2000000000,
};

// The first byte of a helper's event.
enum {
  // The build's id, a space, and how the helper's start went.
  EVENT_HELLO = 'H',
  // The call's process has sent all its events, and lost none.
  EVENT_COMPLETE = 'Z',
  // A call's process ended with this wait status.
  EVENT_EXITED = 'X',
  // A fatal signal's number. The frames of its backtrace follow.
  EVENT_CRASHED = 'C',
  // An offset and the library that it is in. These also follow a first use of
  // the clock, entropy or the machine.
  EVENT_FRAME = 'F',
  // A record of the loader's or the C library's look at a path.
  EVENT_LOADED = 'L',
  // The same of the provider's look at a path in a declared folder.
  EVENT_USED = 'U',
  // The call asked for memory, a thread or a descriptor, and got none.
  EVENT_EXHAUSTED = 'O',
  // The call asked about a declared file.
  EVENT_METADATA = 'A',
  // The rest name what the provider used or tried.
  EVENT_READ = 'r',
  EVENT_LOOK = 's',
  EVENT_WRITE = 'w',
  EVENT_OTHER = 'x',
  EVENT_PROGRAM = 'p',
  EVENT_CLOCK = 'c',
  EVENT_ENTROPY = 'e',
  EVENT_MACHINE = 'm',
  EVENT_UNRECORDED = 'u',
  // A library used the clock, entropy or the machine for its own ends.
  EVENT_LIBRARYS_OWN = 'o',
};
