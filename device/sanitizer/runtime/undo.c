// Keeps each page as it was before the call's first write to it, so that the call can be made again.
#include <sys/mman.h>

#include "runtime.h"

// A page of data or of shadow. Most of the second kind, and new ones of the first, are one byte repeated.
typedef struct {
    byte *place, *copy, repeated;
} saved_t;

#define SAVED ((saved_t*)(ARENA + ARENA_BYTES))
#define COPIES ((byte*)(ARENA + 2 * ARENA_BYTES))
enum { KEPT_BYTES = 1 << 23 };

uint8_t is_saved[ARENA_BYTES / PAGE_BYTES];
static size_t saved_count, copied_bytes;

bool map_undo_log(void) { return map_at((uintptr_t)SAVED, 3 * ARENA_BYTES); }

static void save(byte* place)
{
    saved_t* saved = SAVED + saved_count++;
    *saved = (saved_t){place, NULL, *place};
    if (memcmp(place, place + 1, PAGE_BYTES - 1))
        saved->copy = memcpy(COPIES + copied_bytes, place, PAGE_BYTES), copied_bytes += PAGE_BYTES;
}

void save_page(size_t page)
{
    byte* data = (byte*)ARENA + page * PAGE_BYTES;
    is_saved[page] = true;
    save(data), save(shadow_of(data));
}

void end_undo_log(bool restores)
{
    for (size_t n = 0; n < saved_count; ++n) {
        const saved_t saved = SAVED[n];
        if (restores && saved.copy)
            memcpy(saved.place, saved.copy, PAGE_BYTES);
        else if (restores)
            memset(saved.place, saved.repeated, PAGE_BYTES);
        if (n % 2 == 0)
            is_saved[((size_t)saved.place - ARENA) / PAGE_BYTES] = false;
    }
    if (copied_bytes > KEPT_BYTES)
        madvise(COPIES + KEPT_BYTES, copied_bytes - KEPT_BYTES, MADV_DONTNEED);
    saved_count = copied_bytes = 0;
}
