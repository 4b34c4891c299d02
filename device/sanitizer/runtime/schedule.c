// Runs the work-items of a call as fibers, group after group, and decides which of those that wait may go on.
#include <sys/mman.h>

#include "runtime.h"

grid_t grid;
group_t group;
item_t* self;
uint32_t now = 1, call_began;
int64_t work_left;

extern EXPORT uint32_t pitchspec_finding_count;

static item_t items[MAX_GROUP];
static fiber_t* free_fibers;
static uint32_t fiber_count, unfinished;
static void* scheduler;
static int status;
static struct {
    void (*entry)(const byte*);
    const byte* arguments;
} kernel;

// Saves the registers that a callee must keep, and goes on where another stack left off.
__attribute__((naked)) static void switch_stacks(__attribute__((unused)) void** from, __attribute__((unused)) void* to)
{
    __asm__("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi); mov %rsi, %rsp;"
            "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
}

void yield(void) { switch_stacks(&self->fiber->stack, scheduler); }

static void* stopped;  // The stack of `pitchspec_run`, which any other may return to.

_Noreturn void stop(int why)
{
    void* abandoned;
    status = why;
    switch_stacks(&abandoned, stopped);
    __builtin_unreachable();
}

// A stack on which `switch_stacks` will enter this function.
static void* new_stack(byte* top, void (*function)(void))
{
    void** stack = (void**)top - 8;
    stack[6] = (void*)function;
    return stack;
}

// A fiber runs one work-item after another, until one of them has to wait.
_Noreturn static void work(void)
{
    for (;;) {
        spend(1);
        kernel.entry(kernel.arguments);
        self->state = DONE, --unfinished;
        item_t* next = self + 1;
        if (next == items + group.items || next->state != READY || next->fiber)
            yield();
        else
            next->fiber = self->fiber, self->fiber = NULL, self = next;
    }
}

// From the bottom of its room: a guard page, the stack, the fiber's record and private memory.
static fiber_t* new_fiber(void)
{
    static uint32_t guarded;
    if (free_fibers) {
        fiber_t* fiber = free_fibers;
        free_fibers = fiber->next_free;
        return fiber;
    }
    byte* room = (byte*)FIBERS + fiber_count * FIBER_BYTES;
    if (fiber_count == guarded)
        mprotect(room, PAGE_BYTES, PROT_NONE), ++guarded;
    // Staggered, or all would compete for the same few lines of the cache.
    fiber_t* fiber = (fiber_t*)(room + FIBER_BYTES - MAX_PRIVATE_BYTES - (fiber_count++ % 61 + 2) * 17 * VALUE_BYTES);
    fiber->private_memory = (byte*)fiber + (sizeof *fiber / VALUE_BYTES + 1) * VALUE_BYTES;
    fiber->stack = new_stack((byte*)fiber, work);
    return fiber;
}

// Makes a work-item the running one, and gives its stack.
static void* entered(item_t* item)
{
    self = item;
    item->fiber = item->fiber ?: new_fiber();
    return item->fiber->stack;
}

static void resume(item_t* item)
{
    switch_stacks(&scheduler, entered(item));
    if (self->state == DONE)
        self->fiber->next_free = free_fibers, free_fibers = self->fiber, self->fiber = NULL;
}

// Sites are numbered in the order of the text, and a loop by its end. So a loop with a lesser site has been left.
INLINE uint64_t* step_to(uint32_t site)
{
    uint64_t* path = self->fiber->path;
    while (self->depth && (uint32_t)path[self->depth - 1] && path[self->depth - 1] >> 32 < site)
        --self->depth;
    if (RARELY(self->depth == MAX_DEPTH))
        stop(STATUS_TOO_DEEP);
    return path + self->depth;
}

EXPORT void pitchspec_spend(void) { spend(1); }

EXPORT void pitchspec_iterate(uint32_t site)
{
    uint64_t* top = step_to(site);
    spend(1);
    if (self->depth && top[-1] >> 32 == site)
        ++top[-1];
    else
        *top = (uint64_t)site << 32 | 1, ++self->depth;
}

EXPORT void pitchspec_enter(uint32_t site)
{
    *step_to(site) = (uint64_t)site << 32;
    ++self->depth;
}

EXPORT void pitchspec_leave(void)
{
    while ((uint32_t)self->fiber->path[--self->depth]) {
    }
}

void meet(meeting_t meeting)
{
    spend(1);
    pitchspec_enter(meeting.site);
    self->fiber->meeting = meeting;
    if (meeting.collective != COLLECTIVE_BLOCK_READ && meeting.collective != COLLECTIVE_BLOCK_WRITE
        && meeting.collective != COLLECTIVE_ACCESS)
        for (uint32_t level = 0; level < self->depth; ++level)
            self->met = (self->met ^ self->met >> 31 ^ self->fiber->path[level]) * 0x9E3779B97F4A7C15ul;
    self->state = WAITING;
    item_t* const waiting = self;
    // The next lane is entered from here, so the processor foresees its returns, which are mostly this one's.
    if (self->lane + 1 < self->lanes && self[1].state == READY)
        switch_stacks(&waiting->fiber->stack, entered(self + 1));
    else
        yield();
    --self->depth;
}

// Negative if the first has not come as far through the kernel as the second.
static int compare_progress(const item_t* one, const item_t* other)
{
    for (uint32_t level = 0; level < MIN(one->depth, other->depth); ++level)
        if (one->fiber->path[level] != other->fiber->path[level])
            return one->fiber->path[level] < other->fiber->path[level] ? -1 : 1;
    return 0;
}

// Lets those go on that are furthest behind, as a GPU does: they may yet catch up with the others.
static bool release(item_t* first, uint32_t count, bool of_group)
{
    static item_t* present[MAX_GROUP];
    uint32_t found = 0;
    for (item_t* item = first; item < first + count; ++item) {
        if (item->state != WAITING || (item->fiber->meeting.party == PARTY_GROUP) != of_group)
            continue;
        const int order = found ? compare_progress(item, present[0]) : 0;
        if (order <= 0)
            found = order ? 0 : found, present[found++] = item;
    }
    if (found)
        complete(present, found, count);
    for (uint32_t n = 0; n < found; ++n)
        present[n]->state = READY;
    return found;
}

// Says whether some lane is still polling an atomic variable.
static bool run_sub_group(item_t* first)
{
    for (;;) {
        bool polling = false;
        for (item_t* item = first; item < first + first->lanes; ++item) {
            if (item->state == READY)
                resume(item);
            polling |= item->state == READY;
        }
        if (polling || !unfinished || !release(first, first->lanes, false))
            return polling;
    }
}

static void run_group(void)
{
    item_t* item = items;
    unfinished = group.items = group.size[0] * group.size[1] * group.size[2];
    group.began = ++now;
    if (grid.per_group)
        work_left = grid.work;
    memset(group.fenced, 0, sizeof group.fenced);
    memset(items, 0, group.items * sizeof *items);
    for (uint32_t z = 0, index = 0, lane = 0; z < group.size[2]; ++z)
        for (uint32_t y = 0; y < group.size[1]; ++y)
            for (uint32_t x = 0; x < group.size[0];
                 ++x, ++item, ++index, lane = lane + 1 == grid.lanes ? 0 : lane + 1) {
                item->id = group.first + index, item->index = index;
                item->lane = lane, item->lanes = MIN(grid.lanes, group.items - (index - lane));
                item->local_id[0] = x, item->local_id[1] = y, item->local_id[2] = z;
            }
    for (bool polling = true; unfinished && (polling || release(items, group.items, true));) {
        polling = false;
        for (item = items; unfinished && item < items + group.items; item += item->lanes)
            polling |= run_sub_group(item);
    }
    end_copies();
    for (item = items + 1; item < items + group.items; ++item)
        if (item->met != item[-1].met && grid.divergence != DIVERGENCE_LANES)
            grid.divergence = item->lane ? DIVERGENCE_LANES : DIVERGENCE_SUB_GROUPS;
}

static uint64_t global_size(uint32_t axis) { return axis == 0 ? grid.size_x : axis == 1 ? grid.size_y : grid.size_z; }
static uint64_t enqueued_size(uint32_t axis)
{
    return axis == 0 ? grid.local_x : axis == 1 ? grid.local_y : grid.local_z;
}
static uint64_t offset(uint32_t axis) { return axis == 0 ? grid.offset_x : axis == 1 ? grid.offset_y : grid.offset_z; }
static uint64_t enqueued_items(void) { return grid.local_x * grid.local_y * grid.local_z; }
static uint64_t pieces(uint64_t whole, uint64_t piece) { return (whole + piece - 1) / piece; }
static uint64_t groups(uint32_t axis) { return pieces(global_size(axis), enqueued_size(axis)); }
static uint64_t global_id(uint32_t axis) { return group.id[axis] * enqueued_size(axis) + self->local_id[axis]; }

_Noreturn static void run_groups(void)
{
    group.first = 1;
    for (group.id[2] = 0; group.id[2] < groups(2); ++group.id[2])
        for (group.id[1] = 0; group.id[1] < groups(1); ++group.id[1])
            for (group.id[0] = 0; group.id[0] < groups(0); ++group.id[0], group.first += enqueued_items()) {
                for (uint32_t axis = 0; axis < 3; ++axis)
                    group.size[axis] =
                        MIN(enqueued_size(axis), global_size(axis) - group.id[axis] * enqueued_size(axis));
                run_group();
            }
    stop(STATUS_FINISHED);
}

// Leaves the work that remains, and the divergence, in the grid.
EXPORT int pitchspec_run(grid_t* given, void (*entry)(const byte*), const byte* arguments)
{
    static _Alignas(16) byte stack[1 << 18];
    if (now >> 30)
        advise_cells(ARENA, ARENA_BYTES, MADV_DONTNEED), now = 1;
    grid = *given, work_left = grid.work, call_began = ++now;
    kernel.entry = entry, kernel.arguments = arguments;
    const object_t* sizes = (object_t*)grid.objects + grid.sizes;
    if (grid.sizes)
        memcpy((byte*)SIZES, (byte*)sizes->data, MIN(sizes->size, 4 * MAX_SIZES));
    *(uint32_t*)FUSED = !grid.inexact || grid.seed & 1;
    pitchspec_finding_count = fiber_count = 0, free_fibers = NULL;
    reset_atomics();
    reset_copies();
    switch_stacks(&stopped, new_stack(stack + sizeof stack, run_groups));
    for (size_t number = 0; number < grid.object_count; ++number)
        drop_cells((object_t*)grid.objects + number);
    end_undo_log(status == STATUS_AGAIN);
    given->work = work_left < 0 ? 0 : work_left;
    given->divergence = grid.divergence;
    return status;
}

EXPORT uint64_t pitchspec_query(uint32_t query, uint32_t axis)
{
    if (axis > 2)
        return query >= QUERY_GLOBAL_SIZE;
    switch (query) {
    case QUERY_GLOBAL_ID: return offset(axis) + global_id(axis);
    case QUERY_GLOBAL_OFFSET: return offset(axis);
    case QUERY_LOCAL_ID: return self->local_id[axis];
    case QUERY_GROUP_ID: return group.id[axis];
    case QUERY_GLOBAL_SIZE: return global_size(axis);
    case QUERY_LOCAL_SIZE: return group.size[axis];
    case QUERY_ENQUEUED_LOCAL_SIZE: return enqueued_size(axis);
    case QUERY_NUM_GROUPS: return groups(axis);
    case QUERY_WORK_DIM: return grid.axes;
    case QUERY_GLOBAL_LINEAR_ID: return (global_id(2) * grid.size_y + global_id(1)) * grid.size_x + global_id(0);
    case QUERY_LOCAL_LINEAR_ID: return self->index;
    case QUERY_SUB_GROUP_LOCAL_ID: return self->lane;
    case QUERY_SUB_GROUP_ID: return self->index / (uint32_t)grid.lanes;
    case QUERY_SUB_GROUP_SIZE: return self->lanes;
    case QUERY_MAX_SUB_GROUP_SIZE: return grid.lanes;
    case QUERY_NUM_SUB_GROUPS: return pieces(group.items, grid.lanes);
    case QUERY_ENQUEUED_NUM_SUB_GROUPS: return pieces(enqueued_items(), grid.lanes);
    default: return 0;
    }
}

// Only pages that are touched take memory.
bool map_at(uintptr_t address, size_t size)
{
    return mmap((void*)address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
        == (void*)address;
}

EXPORT bool pitchspec_open(void)
{
    const uintptr_t shadow = ARENA ^ SHADOW_MASK;
    return map_at(ARENA, ARENA_BYTES) && map_at(shadow, ARENA_BYTES) && map_at(shadow + ORIGIN_OFFSET, ARENA_BYTES)
        && map_cells() && map_undo_log();
}

// As `madvise`, for whole pages of the arena and all that is kept about them.
EXPORT void pitchspec_advise(byte* start, size_t size, int advice)
{
    madvise(start, size, advice);
    madvise(shadow_of(start), size, advice);
    madvise(origin_of(start), size, advice);
    advise_cells((uintptr_t)start, size, advice);
}
