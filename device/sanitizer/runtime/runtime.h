// What the parts of the runtime share. It runs one work-item at a time, on one thread.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef uint8_t byte;
typedef uint64_t pointer_t;  // As a kernel holds it: an object's number and an offset.

enum { SHARED_SPACES = SPACE_IMAGE_MEMORY + 1, MAX_DEPTH = 64 };
enum { WRITES = 1, ATOMIC = 2, SWAPS = 4, STALE = 8, ASYNC = 16, SAME_VALUE = 32, AGGREGATE = 64 };

// One access to memory.
typedef struct {
    uint32_t item, time, site : 20, flags : 8, scope : 4;
} access_t;

// What a work-item gives to a function that several call together.
typedef struct {
    uint32_t collective, operation, type, size, site, party;
    uint64_t arguments[5];
} meeting_t;

// The stack of a work-item that has begun, and the memory that goes with it.
typedef struct fiber {
    byte values[2 * VALUE_BYTES], result[VALUE_BYTES];
    struct fiber* next_free;
    byte* private_memory;
    void* stack;
    meeting_t meeting;
    uint64_t path[MAX_DEPTH];  // The calls and loops that it is in: a site above, a count of iterations below.
} fiber_t;

typedef struct {
    enum { READY, WAITING, DONE } state;
    uint32_t id;  // Unique in the call, and never 0.
    uint32_t index, lane, lanes, depth, polls, local_id[3];
    uint64_t met;  // A hash of all its meetings so far.
    fiber_t* fiber;
    uint32_t fenced[SHARED_SPACES];  // The time of its last sub-group barrier.
    // Sets of accesses, from atomics.c: those that happen before this work-item's next one; those that its next
    // acquire fence adds; and those that its last release fence offers, to its group and to the device.
    uint32_t known[SHARED_SPACES], observed[2][SHARED_SPACES], offered[2][SHARED_SPACES];
} item_t;

typedef struct {
    uint64_t id[3], size[3];
    uint32_t first, items;  // The id of its first work-item, and their number.
    uint32_t began, fenced[SHARED_SPACES];
} group_t;

extern grid_t grid;
extern group_t group;
extern item_t* self;
extern uint32_t now, call_began;  // Time advances whenever work-items synchronise.
extern int64_t work_left;

// MemorySanitizer passes the shadows of arguments and results in these.
extern EXPORT uint64_t __msan_param_tls[100], __msan_retval_tls[100];
extern EXPORT uint32_t __msan_param_origin_tls[200], __msan_retval_origin_tls;

INLINE byte* shadow_of(const void* data) { return (byte*)((uintptr_t)data ^ SHADOW_MASK); }
INLINE uint32_t* origin_of(const void* data)
{
    return (uint32_t*)(((uintptr_t)shadow_of(data) + ORIGIN_OFFSET) & ~3ul);
}
INLINE uint32_t new_origin(uint32_t cause, uint32_t site) { return cause << SITE_BITS | site; }
INLINE int64_t offset_of(pointer_t pointer)
{
    return (pointer & ((1ul << OFFSET_BITS) - 1)) - (1ul << (OFFSET_BITS - 1));
}

// The origin of an argument of the running hook, or 0 if it is defined.
INLINE uint32_t undefined_argument(unsigned place, size_t size)
{
    return __msan_param_tls[place] << (64 - 8 * size) ? __msan_param_origin_tls[2 * place] : 0;
}

INLINE void set_result_origin(uint32_t origin)
{
    __msan_retval_tls[0] = origin ? ~0ul : 0;
    __msan_retval_origin_tls = origin;
}

INLINE object_t* object_of(pointer_t pointer)
{
    const uint64_t number = pointer >> OFFSET_BITS;
    return (object_t*)grid.objects + (number < grid.object_count ? number : 0);
}

// findings.c
void report(finding_t finding);
void report_at(uint32_t cause, uint32_t site, pointer_t pointer, uint32_t size, bool writes);
void require_defined(unsigned place, size_t size, uint32_t site);

// memory.c
void undefine(byte* data, size_t size, uint32_t origin);
uint32_t undefined_origin(const byte* data, size_t size);
void transfer(byte* to, const byte* from, size_t size);
void read_into(byte* to, pointer_t from, size_t size, access_t access);
void write_from(pointer_t to, const byte* from, size_t size, access_t access);

// races.c
void watch(object_t* object, pointer_t pointer, size_t size, access_t access);
bool map_cells(void);
void drop_cells(const object_t* object);
void advise_cells(size_t start, size_t size, int advice);
INLINE access_t access_at(uint32_t site, uint32_t flags) { return (access_t){self->id, now, site, flags, 0}; }

// undo.c
bool map_undo_log(void);
void save_page(size_t page);
void end_undo_log(bool restores);
extern uint8_t is_saved[ARENA_BYTES / PAGE_BYTES];
INLINE void save_pages(const byte* data, size_t size)
{
    for (size_t page = ((size_t)data - ARENA) / PAGE_BYTES; page * PAGE_BYTES < (size_t)data - ARENA + size; ++page)
        if (RARELY(!is_saved[page]))
            save_page(page);
}

// atomics.c
void reset_atomics(void);
bool has_releases(void);
bool knows(uint32_t known, access_t access);
uint32_t joined(uint32_t one, uint32_t other);
void fence(item_t* item, uint32_t spaces, bool acquires, bool releases, uint32_t scope);

// collectives.c
void complete(item_t** present, uint32_t count, uint32_t expected);
bool is_copying(uint32_t time);
void end_copies(void);
void reset_copies(void);
void meet_for_block(pointer_t pointer, uint64_t place, size_t size, bool writes, uint32_t site);
void combine(byte* total, const byte* term, uint32_t operation, uint32_t type, uint32_t size);

// schedule.c
_Noreturn void stop(int status);
void yield(void);
void meet(meeting_t meeting);
bool map_at(uintptr_t address, size_t size);
INLINE void spend(int64_t work)
{
    if (RARELY((work_left -= work) < 0))
        stop(STATUS_OUT_OF_WORK);
}
