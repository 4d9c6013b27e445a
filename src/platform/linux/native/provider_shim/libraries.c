// An executable's libraries are loaded before the filter can see that. This
// records each one, and each place where the dynamic loader may have looked for
// it first.

#include "shim.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>

static void record(const char *path) {
  record_path((struct given_path){AT_FDCWD, path, LOADER});
}

static void record_search(const Dl_serinfo *folders, const char *name) {
  for (unsigned at = 0; at < folders->dls_cnt && !strchr(name, '/'); at++) {
    struct text path = {0};
    add_text(&path, folders->dls_serpath[at].dls_name);
    add_text(&path, "/");
    add_text(&path, name);
    record(path.bytes);
  }
}

static void record_needs(struct link_map *library) {
  Dl_serinfo size;
  if (dlinfo(library, RTLD_DI_SERINFOSIZE, &size) != 0) {
    note(EVENT_UNRECORDED, library->l_name);
    return;
  }
  Dl_serinfo *folders = alloca(size.dls_size + sizeof size);
  *folders = size;
  dlinfo(library, RTLD_DI_SERINFO, folders);

  argument names = {0};
  for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag; entry++) {
    if (entry->d_tag == DT_STRTAB)
      names.number = (long)entry->d_un.d_ptr;
  }
  // The loader has relocated that address, unless the table is read-only.
  if (names.number < (long)library->l_addr)
    names.number += (long)library->l_addr;
  for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag; entry++) {
    if (entry->d_tag == DT_NEEDED)
      record_search(folders, (char *)names.address + entry->d_un.d_val);
  }
}

void record_loaded_libraries(void) {
  for (struct link_map *library = _r_debug.r_map; library;
       library = library->l_next) {
    const bool is_program = library == _r_debug.r_map;
    const bool is_file = strchr(library->l_name, '/') != NULL;
    if (is_file)
      record(library->l_name);
    if (is_file || is_program)
      record_needs(library);
  }
}
