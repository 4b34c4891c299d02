// Finds data races: two accesses to a place, at least one a write, of which neither happens before the other.
#include <sys/mman.h>

#include "runtime.h"

// For a few bytes, the accesses that a later one could still race with: the last write, and these. Of a kind that do not
// race with each other, two are kept, as far apart as can be. Barriers that put a later access after both put it after all.
typedef access_t readers_t[2];

// A rewriter stores the writer's value again, with no order between them.
typedef struct {
    access_t rewriter, atomic_readers[2], atomic_writers[2];
} rare_cell_t;

// The three lie apart, since many objects need only the first and few the last.
#define WRITERS ((access_t*)(2 * ARENA))
#define READERS ((readers_t*)(WRITERS + ARENA_BYTES))
#define RARE_CELLS ((rare_cell_t*)(READERS + ARENA_BYTES))
enum { COARSEST_GRAIN = 16, KEPT_CELLS = 1 << 23 };

bool map_cells(void) { return map_at((uintptr_t)WRITERS, (uintptr_t)(RARE_CELLS + ARENA_BYTES) - (uintptr_t)WRITERS); }

void advise_cells(size_t start, size_t size, int advice)
{
    madvise(WRITERS + (start - ARENA), size * sizeof *WRITERS, advice);
    madvise(READERS + (start - ARENA), size * sizeof *READERS, advice);
    madvise(RARE_CELLS + (start - ARENA), size * sizeof *RARE_CELLS, advice);
}

// Gives the pages of a large object's cells back, which no later call has a use for.
void drop_cells(const object_t* object)
{
    const size_t start = (object->data - object->lead) / PAGE_BYTES * PAGE_BYTES;
    if (object->grain && (object->written_to - object->written_from) / object->grain > KEPT_CELLS)
        advise_cells(start, (object->lead + object->size) / object->grain + PAGE_BYTES, MADV_DONTNEED);
}

INLINE bool in_group(uint32_t item) { return item - group.first < group.items; }
INLINE bool in_sub_group(uint32_t item) { return item - (self->id - self->lane) < self->lanes; }

// From an earlier call, or an earlier work-group's local memory.
INLINE bool is_bygone(access_t old, uint32_t space)
{
    return old.time < (space == SPACE_LOCAL_MEMORY ? group.began : call_began);
}

// By the order of the program, a barrier, or the wait for a copy.
INLINE bool precedes_in_group(access_t old, access_t new, uint32_t space)
{
    if (is_bygone(old, space))
        return true;
    if (!in_group(old.item))
        return false;
    if (RARELY(old.flags & ASYNC))
        return !is_copying(old.time) || old.time == new.time;
    if (old.time < group.fenced[space])
        return true;
    if (RARELY(new.flags & ASYNC))
        return group.items == 1;
    return old.item == new.item || (old.time < self->fenced[space] && in_sub_group(old.item));
}

INLINE bool happens_before(access_t old, access_t new, uint32_t space)
{
    return precedes_in_group(old, new, space) || (RARELY(self->known[space]) && knows(self->known[space], old));
}

static bool reaches(uint32_t scope, uint32_t item)
{
    return scope == SCOPE_GROUP ? in_group(item) : scope == SCOPE_SUB_GROUP ? in_sub_group(item) : scope != SCOPE_ITEM;
}

INLINE bool may_overlap(access_t old, access_t new)
{
    if (old.flags & new.flags & ATOMIC && reaches(old.scope, old.item) && reaches(new.scope, old.item))
        return true;
    // OpenCL 1.2 has no atomic load, so a compare-and-swap loop starts with a plain read, and checks it by swapping.
    return (old.flags & STALE && new.flags & SWAPS) || (old.flags & SWAPS && new.flags & STALE);
}

INLINE bool races(access_t old, access_t new, uint32_t space)
{
    return RARELY(!may_overlap(old, new) && !happens_before(old, new, space));
}

static void report_race(access_t old, access_t new, pointer_t pointer, size_t size)
{
    uint32_t cause = in_group(old.item) ? CAUSE_RACE_IN_GROUP : CAUSE_RACE_BETWEEN_GROUPS;
    if (in_sub_group(old.item) && !((old.flags | new.flags) & ASYNC))
        cause = old.flags & new.flags & WRITES && old.site == new.site ? CAUSE_LOST_UPDATE : CAUSE_RACE_IN_LOCK_STEP;
    if (cause == CAUSE_RACE_IN_LOCK_STEP && grid.lock_step && !object_of(pointer)->in_lock_step)
        object_of(pointer)->in_lock_step = true, stop(STATUS_AGAIN);
    report((finding_t){.cause = cause,
                       .site = new.site,
                       .other_site = old.site,
                       .other_item = old.item,
                       .size = size,
                       .object = pointer >> OFFSET_BITS,
                       .offset = offset_of(pointer),
                       .writes = new.flags & WRITES,
                       .other_writes = old.flags & WRITES});
}

INLINE bool makes_redundant(access_t new, access_t old, uint32_t space)
{
    if (!(new.flags & ATOMIC))
        return happens_before(old, new, space);
    // Many atomic accesses meet at one place, and a search for what each follows would take too long.
    return is_bygone(old, space) || (old.scope == new.scope && precedes_in_group(old, new, space));
}

INLINE void remember(access_t* two, access_t new, uint32_t space)
{
    if (makes_redundant(new, two[0], space))
        two[0] = new;
    else if (makes_redundant(new, two[1], space) || !in_sub_group(two[0].item))
        two[1] = new;
}

INLINE void check_both(const access_t* two, access_t new, uint32_t space, pointer_t pointer, size_t size)
{
    for (int n = 0; n < 2; ++n)
        if (races(two[n], new, space))
            report_race(two[n], new, pointer, size);
}

INLINE void visit(object_t* object, size_t index, access_t new, pointer_t pointer, size_t size)
{
    access_t *writer = WRITERS + index, *readers = READERS[index];
    rare_cell_t* rare = RARE_CELLS + index;
    const uint32_t space = object->space;
    // To write the value that is there is as harmless as to read it, and whoever does so may then read it back.
    const bool changes = (new.flags & (WRITES | SAME_VALUE)) == WRITES;
    if (races(*writer, new, space)) {
        if (new.flags & SAME_VALUE)
            rare->rewriter = new, object->has_rare_cells = true;
        else if (changes || is_bygone(rare->rewriter, space) || !happens_before(rare->rewriter, new, space))
            report_race(*writer, new, pointer, size);
    }
    if (RARELY(object->has_rare_cells)) {
        check_both(rare->atomic_writers, new, space, pointer, size);
        if (changes) {
            check_both(rare->atomic_readers, new, space, pointer, size);
            rare->rewriter = (access_t){0};
        }
    }
    if (changes && object->has_readers)
        check_both(readers, new, space, pointer, size);
    if (RARELY(new.flags & ATOMIC))
        remember(changes ? rare->atomic_writers : rare->atomic_readers, new, space), object->has_rare_cells = true;
    else if (changes)
        *writer = new;
    else
        remember(readers, new, space), object->has_readers = true;
}

// A cell stands for as many bytes as every access to the object so far has been a multiple of.
void watch(object_t* object, pointer_t pointer, size_t size, access_t access)
{
    const uint64_t offset = object->lead + offset_of(pointer);
    if (RARELY((offset | size) & (object->grain - 1) || !object->grain)) {
        const bool was_set = object->grain;
        object->grain = 1 << __builtin_ctzl(offset | size | COARSEST_GRAIN);
        if (was_set)
            stop(STATUS_AGAIN);
    }
    const unsigned shift = __builtin_ctz(object->grain);
    size_t index = object->data - object->lead - ARENA + (offset >> shift);
    for (size_t at = 0; at < size; at += object->grain)
        visit(object, index++, access, pointer + at, size);
}
