// Atomic functions and fences, and the order that they give to other accesses.
#include "runtime.h"

enum { RELAXED, ACQUIRE = 2, RELEASE };  // As clang numbers them. The stronger orders are both.
enum { TO_GROUP, TO_DEVICE };
enum { BUCKETS = 1 << 14, POLLS_PER_TURN = 16 };

// A set of accesses: those that `count` work-items from `first` made before `time`, and all in two other sets.
// Sets never change, so they are shared, and a union costs one more. Set 0 is empty.
typedef struct {
    uint32_t first, count, time, parts[2], seen, next_seen, next_waiting;
} set_t;

// What the releases at one place have offered.
typedef struct {
    pointer_t pointer;
    uint32_t next, group, sets[2][SHARED_SPACES];
} location_t;

static set_t* sets;
static location_t* locations;
static uint32_t set_count, location_count, location_buckets[BUCKETS];

// The search of one set goes only as far as it must, and is taken up again by the next question about that set.
static struct {
    uint32_t root, number, waiting;
    struct {
        uint32_t number, first;
    } seen[BUCKETS];
} search;

static void* with_room(void* array, uint32_t count, size_t size)
{
    if (!(count & (count - 1)) && !(array = realloc(array, 2 * count * size)))
        stop(STATUS_OUT_OF_WORK);
    return array;
}

void reset_atomics(void)
{
    if (location_count > 1)
        memset(location_buckets, 0, sizeof location_buckets);
    set_count = location_count = 1;
    search.root = 0;
}

bool has_releases(void) { return set_count > 1; }

static uint32_t new_set(uint32_t first, uint32_t count, uint32_t time, uint32_t one, uint32_t other)
{
    sets = with_room(sets, set_count, sizeof *sets);
    sets[set_count] = (set_t){.first = first, .count = count, .time = time, .parts = {one, other}};
    return set_count++;
}

uint32_t joined(uint32_t one, uint32_t other)
{
    return !one || one == other ? other : other ? new_set(0, 0, 0, one, other) : one;
}

static bool holds(const set_t* set, access_t access)
{
    return access.item - set->first < set->count && access.time < set->time;
}
static uint32_t bucket_of(uint32_t item) { return (item - 1) / (grid.local_x * grid.local_y * grid.local_z) % BUCKETS; }

static void find_later(uint32_t set)
{
    if (set && sets[set].seen != search.number) {
        sets[set].seen = search.number;
        sets[set].next_waiting = search.waiting;
        search.waiting = set;
    }
}

bool knows(uint32_t known, access_t access)
{
    if (search.root != known) {
        search.root = known, search.waiting = 0, ++search.number;
        find_later(known);
    }
    const uint32_t wanted = bucket_of(access.item);
    if (search.seen[wanted].number == search.number)
        for (uint32_t set = search.seen[wanted].first; set; set = sets[set].next_seen)
            if (holds(sets + set, access))
                return true;
    while (search.waiting) {
        set_t* set = sets + search.waiting;
        spend(1);
        search.waiting = set->next_waiting;
        find_later(set->parts[0]);
        find_later(set->parts[1]);
        if (!set->count)
            continue;
        const uint32_t bucket = bucket_of(set->first);
        set->next_seen = search.seen[bucket].number == search.number ? search.seen[bucket].first : 0;
        search.seen[bucket].number = search.number, search.seen[bucket].first = set - sets;
        if (holds(set, access))
            return true;
    }
    return false;
}

// All that happens before the work-item's next access.
static uint32_t past_of(const item_t* item, uint32_t space)
{
    uint32_t past = item->known[space];
    if (group.fenced[space])
        past = new_set(group.first, group.items, group.fenced[space], past, 0);
    if (item->fenced[space])
        past = new_set(item->id - item->lane, item->lanes, item->fenced[space], past, 0);
    return new_set(item->id, 1, ++now, past, 0);
}

// The widest audience of a scope, or -1. A sub-group's is taken for its work-group's.
static int audience_of(uint32_t scope)
{
    return scope == SCOPE_ITEM ? -1 : scope == SCOPE_DEVICE || scope == SCOPE_ALL_DEVICES;
}

void fence(item_t* item, uint32_t spaces, bool acquires, bool releases, uint32_t scope)
{
    for (uint32_t space = 0; space < SHARED_SPACES; ++space) {
        if (!(spaces >> space & 1))
            continue;
        for (int to = 0; acquires && to <= audience_of(scope); ++to) {
            item->known[space] = joined(item->known[space], item->observed[to][space]);
            item->observed[to][space] = 0;
        }
        const uint32_t past = releases ? past_of(item, space) : 0;
        for (int to = 0; releases && to <= audience_of(scope); ++to)
            item->offered[to][space] = past;
    }
}

static bool acquires(uint32_t order) { return order != RELAXED && order != RELEASE; }
static bool releases(uint32_t order) { return order != RELAXED && order != ACQUIRE; }

EXPORT void pitchspec_fence(uint32_t spaces, uint32_t order, uint32_t scope)
{
    fence(self, spaces, acquires(order), releases(order), scope);
}

static location_t* location_at(pointer_t pointer, bool needed)
{
    uint32_t* bucket = location_buckets + (pointer / 4 + (pointer >> OFFSET_BITS) * 977) % BUCKETS;
    uint32_t found = *bucket;
    while (found && locations[found].pointer != pointer)
        found = locations[found].next;
    if (!found && needed) {
        locations = with_room(locations, location_count, sizeof *locations);
        locations[location_count] = (location_t){.pointer = pointer, .next = *bucket};
        found = *bucket = location_count++;
    }
    if (found && locations[found].group != group.first) {
        locations[found].group = group.first;
        memset(locations[found].sets[TO_GROUP], 0, sizeof locations[found].sets[TO_GROUP]);
        if (object_of(pointer)->space == SPACE_LOCAL_MEMORY)
            memset(locations[found].sets, 0, sizeof locations[found].sets);
    }
    return found ? locations + found : NULL;
}

// An atomic function orders accesses to its own address space only. Fences may order the others through it.
static void synchronise(pointer_t pointer, bool reads, bool writes, uint32_t order, uint32_t scope)
{
    const uint32_t own = object_of(pointer)->space, *offered = self->offered[TO_GROUP];
    location_t* location = location_at(pointer, writes && (releases(order) || offered[0] || offered[1] || offered[2]));
    if (!location || own >= SHARED_SPACES)
        return;
    for (int to = 0; reads && to <= audience_of(scope); ++to)
        for (uint32_t space = 0; space < SHARED_SPACES; ++space) {
            uint32_t* learnt = space == own && acquires(order) ? self->known + space : self->observed[to] + space;
            *learnt = joined(*learnt, location->sets[to][space]);
        }
    if (!reads)  // Only a read-modify-write carries on a release sequence.
        memset(location->sets, 0, sizeof location->sets);
    const uint32_t past = writes && releases(order) ? past_of(self, own) : 0;
    for (int to = 0; writes && to <= audience_of(scope); ++to)
        for (uint32_t space = 0; space < SHARED_SPACES; ++space)
            location->sets[to][space] =
                joined(location->sets[to][space], space == own && past ? past : self->offered[to][space]);
}

// The operand is the first value of the exchange, and what a compare-and-swap expects is the second. The old value
// is left as the first.
EXPORT void pitchspec_atomic(pointer_t pointer, uint32_t operation, uint32_t type, uint32_t size, uint32_t order,
                             uint32_t failure_order, uint32_t scope, uint32_t site)
{
    byte *operand = (byte*)EXCHANGE, *expected = operand + VALUE_BYTES, *old = expected + VALUE_BYTES,
         *new = old + VALUE_BYTES;
    const bool reads = operation != OPERATION_STORE;
    access_t access = access_at(site, ATOMIC | (operation == OPERATION_COMPARE ? SWAPS : 0));
    access.scope = scope;
    require_defined(0, sizeof pointer, site);
    if (pointer % size)
        report_at(CAUSE_MISALIGNED, site, pointer, size, operation != OPERATION_LOAD);
    if (reads)
        read_into(old, pointer, size, access);
    bool writes = operation != OPERATION_LOAD;
    if (operation == OPERATION_COMPARE) {
        const uint32_t origin = undefined_origin(old, size) ?: undefined_origin(expected, size);
        if (origin)
            report((finding_t){.cause = USE_BRANCH, .site = site, .origin = origin});
        writes = !memcmp(old, expected, size);
    }
    transfer(new, operation < OPERATION_LOAD ? old : operand, size);
    if (operation < OPERATION_LOAD)
        combine(new, operand, operation, type, size);
    const bool changes = writes && (!reads || memcmp(old, new, size) || undefined_origin(new, size));
    if (changes)
        write_from(pointer, new, size, access);
    synchronise(pointer, reads, writes, writes || operation != OPERATION_COMPARE ? order : failure_order, scope);
    // It may be waiting for another work-item of its group.
    if (!changes && ++self->polls % POLLS_PER_TURN == 0) {
        transfer(self->fiber->result, old, size);
        yield();
        old = self->fiber->result;
    }
    transfer(operand, old, size);
}
