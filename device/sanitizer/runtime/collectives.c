// The functions that work-items call together: barriers, shuffles, reductions, block accesses and asynchronous copies.
#include "runtime.h"

enum { MAX_COPIES = 1024 };

// The copies of the running group that it has not waited for.
static struct {
    uint32_t time, event, site;
} copies[MAX_COPIES];
static uint32_t copy_count;

static double real_in(const byte* value, uint32_t size)
{
    return size == 2 ? *(_Float16*)value : size == 4 ? *(float*)value : *(double*)value;
}

static void set_real(byte* value, uint32_t size, double real)
{
    size == 2 ? (*(_Float16*)value = real) : size == 4 ? (*(float*)value = real) : (*(double*)value = real);
}

// `type` is the letter of NumPy's kind: f, i or u.
void combine(byte* total, const byte* term, uint32_t operation, uint32_t type, uint32_t size)
{
    const uint32_t origin = undefined_origin(term, size);
    if (origin)
        undefine(total, size, origin);
    if (type == 'f') {
        const double a = real_in(total, size), b = real_in(term, size);
        const double extreme = operation == OPERATION_MIN ? __builtin_fmin(a, b) : __builtin_fmax(a, b);
        set_real(total, size,
                 operation == OPERATION_ADD       ? a + b
                     : operation == OPERATION_SUB ? a - b
                     : operation == OPERATION_MUL ? a * b
                                                  : extreme);
        return;
    }
    uint64_t a = 0, b = 0;
    memcpy(&a, total, size), memcpy(&b, term, size);
    const uint64_t sign = (uint64_t)(type == 'i') << (8 * size - 1);
    switch (operation) {
    case OPERATION_ADD: a += b; break;
    case OPERATION_SUB: a -= b; break;
    case OPERATION_MUL: a *= b; break;
    case OPERATION_MIN: a = (b ^ sign) < (a ^ sign) ? b : a; break;
    case OPERATION_MAX: a = (b ^ sign) > (a ^ sign) ? b : a; break;
    case OPERATION_AND: a &= b; break;
    case OPERATION_OR: a |= b; break;
    default: a ^= b;
    }
    memcpy(total, &a, size);
}

static void set_identity(byte* value, const meeting_t* meeting)
{
    const uint64_t sign = (uint64_t)(meeting->type == 'i') << (8 * meeting->size - 1);
    const uint64_t integers[OPERATION_LOAD] = {
        [OPERATION_MUL] = 1, [OPERATION_MIN] = ~sign, [OPERATION_MAX] = sign, [OPERATION_AND] = ~0ul};
    const double reals[OPERATION_LOAD] = {
        [OPERATION_MUL] = 1, [OPERATION_MIN] = __builtin_inf(), [OPERATION_MAX] = -__builtin_inf()};
    if (meeting->type == 'f')
        set_real(value, meeting->size, reals[meeting->operation]);
    else
        memcpy(value, integers + meeting->operation, meeting->size);
    undefine(value, meeting->size, 0);
}

static void fold(item_t** present, uint32_t count, const meeting_t* meeting)
{
    byte* total = (byte*)EXCHANGE;
    set_identity(total, meeting);
    for (uint32_t n = 0; n < count; ++n) {
        fiber_t* fiber = present[n]->fiber;
        if (meeting->collective == COLLECTIVE_SCAN_EXCLUSIVE)
            transfer(fiber->result, total, meeting->size);
        n ? combine(total, fiber->values, meeting->operation, meeting->type, meeting->size)
          : transfer(total, fiber->values, meeting->size);
        if (meeting->collective == COLLECTIVE_SCAN_INCLUSIVE)
            transfer(fiber->result, total, meeting->size);
    }
    for (uint32_t n = 0; meeting->collective == COLLECTIVE_REDUCE && n < count; ++n)
        transfer(present[n]->fiber->result, total, meeting->size);
}

static void fold_clusters(item_t** present, uint32_t count, const meeting_t* meeting)
{
    const uint64_t size = meeting->arguments[0];
    if (size & (size - 1) || size > grid.lanes)
        report_at(CAUSE_BAD_CLUSTER_SIZE, meeting->site, 0, 0, false);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && present[end]->lane / size == present[first]->lane / size)
            ++end;
        fold(present + first, end - first, meeting);
    }
}

// A shuffle from a lane that is not there is allowed. Only its result is undefined.
static void shuffle(item_t** present, uint32_t count)
{
    const fiber_t* lanes[MAX_LANES];
    memset(lanes, 0, grid.lanes * sizeof *lanes);
    for (uint32_t n = 0; n < count; ++n)
        lanes[present[n]->lane] = present[n]->fiber;
    for (uint32_t n = 0; n < count; ++n) {
        fiber_t* fiber = present[n]->fiber;
        const meeting_t* meeting = &fiber->meeting;
        const bool second = meeting->collective == COLLECTIVE_SHUFFLE_TWO && meeting->arguments[0] >= grid.lanes;
        const uint64_t lane = meeting->arguments[0] - (second ? grid.lanes : 0);
        if (lane < present[n]->lanes && lanes[lane]) {
            transfer(fiber->result, lanes[lane]->values + second * VALUE_BYTES, meeting->size);
            continue;
        }
        const uint32_t cause = lane < present[n]->lanes ? CAUSE_SHUFFLE_FROM_IDLE_LANE : CAUSE_SHUFFLE_OUT_OF_RANGE;
        undefine(memset(fiber->result, 0, meeting->size), meeting->size, new_origin(cause, meeting->site));
    }
}

static void broadcast(item_t** present, uint32_t count, uint32_t expected, const meeting_t* meeting)
{
    const uint64_t source = meeting->arguments[0];
    if (source >= expected)
        report_at(meeting->party == PARTY_GROUP ? CAUSE_GROUP_BROADCAST_OUT_OF_RANGE : CAUSE_BROADCAST_OUT_OF_RANGE,
                  meeting->site, 0, 0, false);
    for (uint32_t n = 0; n < count; ++n)
        transfer(present[n]->fiber->result, present[source < count ? source : 0]->fiber->values, meeting->size);
}

static void barrier(item_t** present, uint32_t count, const meeting_t* meeting)
{
    const uint32_t spaces = meeting->arguments[0], scope = meeting->arguments[1];
    const bool is_wide = scope == SCOPE_DEVICE || scope == SCOPE_ALL_DEVICES;
    for (uint32_t n = 0; has_releases() && n < count; ++n)
        fence(present[n], spaces, true, false, scope);
    ++now;
    for (uint32_t space = 0; space < SHARED_SPACES; ++space) {
        if (!(spaces >> space & 1))
            continue;
        uint32_t known = 0;
        for (uint32_t n = 0; n < count; ++n)
            if (!n || present[n]->known[space] != present[n - 1]->known[space])
                known = joined(known, present[n]->known[space]);
        const bool orders_group = meeting->party == PARTY_GROUP && scope != SCOPE_SUB_GROUP;
        for (uint32_t n = 0; n < count; ++n)
            present[n]->known[space] = known, present[n]->fenced[space] = orders_group ? 0 : now;
        if (orders_group)
            group.fenced[space] = now;
    }
    for (uint32_t n = 0; is_wide && n < count; ++n)
        fence(present[n], spaces, false, true, scope);
}

bool is_copying(uint32_t time)
{
    for (uint32_t n = 0; n < copy_count; ++n)
        if (copies[n].time == time)
            return true;
    return false;
}

void reset_copies(void) { copy_count = 0; }

void end_copies(void)
{
    if (copy_count)
        report_at(CAUSE_COPY_NOT_AWAITED, copies[0].site, 0, 0, false);
    reset_copies();
}

// The data move at once, but count as in flight until the wait. The stride is on the side of global memory.
static void copy(item_t** present, uint32_t count, const meeting_t* meeting)
{
    const uint64_t to = meeting->arguments[0], from = meeting->arguments[1], stride = meeting->arguments[3],
                   size = meeting->size;
    const bool gathers = object_of(to)->space == SPACE_LOCAL_MEMORY;
    if (copy_count == MAX_COPIES)
        stop(STATUS_TOO_DEEP);
    const uint64_t event = meeting->arguments[4] ?: now + 1;
    copies[copy_count].time = ++now, copies[copy_count].event = event, copies[copy_count++].site = meeting->site;
    for (uint64_t n = 0; n < meeting->arguments[2]; ++n) {
        read_into((byte*)EXCHANGE, from + n * size * (gathers ? stride : 1), size, access_at(meeting->site, ASYNC));
        write_from(to + n * size * (gathers ? 1 : stride), (byte*)EXCHANGE, size, access_at(meeting->site, ASYNC));
    }
    ++now;
    for (uint32_t n = 0; n < count; ++n)
        undefine(memcpy(present[n]->fiber->result, &event, sizeof event), sizeof event, 0);
}

static void wait_for(uint64_t event)
{
    for (uint32_t n = copy_count; n--;)
        if (copies[n].event == event)
            copies[n] = copies[--copy_count];
}

static bool agree(const meeting_t* one, const meeting_t* other)
{
    uint64_t difference = 0;
    for (size_t n = 0; n < sizeof one->arguments / sizeof *one->arguments; ++n)
        difference |= one->arguments[n] ^ other->arguments[n];
    return !difference;
}

void complete(item_t** present, uint32_t count, uint32_t expected)
{
    const meeting_t* meeting = &present[0]->fiber->meeting;
    const uint32_t collective = meeting->collective;
    self = present[0];
    if (collective == COLLECTIVE_ACCESS)
        return;
    if (collective == COLLECTIVE_SHUFFLE || collective == COLLECTIVE_SHUFFLE_TWO)
        return shuffle(present, count);
    if (count < expected && meeting->party != PARTY_ACTIVE_LANES) {
        const uint32_t of_lanes = collective == COLLECTIVE_BLOCK_READ ? CAUSE_PARTIAL_BLOCK_READ : CAUSE_MISSING_LANES;
        report_at(meeting->party == PARTY_GROUP ? CAUSE_MISSING_WORK_ITEMS : of_lanes, meeting->site, 0, 0, false);
    }
    for (uint32_t n = 1; n < count; ++n) {
        if (agree(&present[n]->fiber->meeting, meeting))
            continue;
        uint32_t cause = meeting->party == PARTY_GROUP ? CAUSE_WORK_ITEMS_DISAGREE : CAUSE_LANES_DISAGREE;
        if (collective == COLLECTIVE_BLOCK_READ)
            cause = CAUSE_SCATTERED_BLOCK_READ, present[n]->fiber->meeting = *meeting, grid.divergence = DIVERGENCE_LANES;
        report((finding_t){.cause = cause, .site = meeting->site, .other_item = present[n]->id});
    }
    switch (collective) {
    case COLLECTIVE_BARRIER: return barrier(present, count, meeting);
    case COLLECTIVE_BROADCAST:
        return meeting->party == PARTY_ACTIVE_LANES ? shuffle(present, count)
                                                    : broadcast(present, count, expected, meeting);
    case COLLECTIVE_COPY: return copy(present, count, meeting);
    case COLLECTIVE_WAIT: return wait_for(meeting->arguments[0]);
    case COLLECTIVE_BLOCK_READ:
    case COLLECTIVE_BLOCK_WRITE:
        if (expected < grid.lanes)
            report_at(collective == COLLECTIVE_BLOCK_READ ? CAUSE_PARTIAL_BLOCK_READ : CAUSE_PARTIAL_BLOCK_WRITE,
                      meeting->site, 0, 0, false);
        return;
    default: return meeting->arguments[0] ? fold_clusters(present, count, meeting) : fold(present, count, meeting);
    }
}

// The values are taken from the exchange, and the result is left there.
EXPORT void pitchspec_collective(uint64_t argument, uint32_t collective, uint32_t operation, uint32_t type,
                                 uint32_t size, uint32_t party, uint32_t site)
{
    const uint32_t origin = undefined_argument(0, sizeof argument);
    transfer(self->fiber->values, (byte*)EXCHANGE, size);
    if (collective == COLLECTIVE_SHUFFLE_TWO)
        transfer(self->fiber->values + VALUE_BYTES, (byte*)EXCHANGE + VALUE_BYTES, size);
    meet((meeting_t){collective, operation, type, size, site, party, {argument}});
    transfer((byte*)EXCHANGE, self->fiber->result, size);
    if (origin)
        undefine((byte*)EXCHANGE, size, origin);
}

EXPORT void pitchspec_barrier(uint32_t spaces, uint32_t scope, uint32_t party, uint32_t site)
{
    meet((meeting_t){.collective = COLLECTIVE_BARRIER, .site = site, .party = party, .arguments = {spaces, scope}});
}

EXPORT void pitchspec_async_copy(pointer_t to, pointer_t from, uint64_t count, uint64_t stride, uint64_t event,
                                 uint32_t size, uint32_t site)
{
    for (unsigned place = 0; place < 5; ++place)
        require_defined(place, sizeof(uint64_t), site);
    meet((meeting_t){COLLECTIVE_COPY, 0, 0, size, site, PARTY_GROUP, {to, from, count, stride, event}});
    transfer((byte*)EXCHANGE, self->fiber->result, sizeof event);
}

EXPORT void pitchspec_wait(uint32_t count, pointer_t events, uint32_t site)
{
    for (uint32_t n = 0; n < count; ++n) {
        read_into((byte*)EXCHANGE, events + n * sizeof(uint64_t), sizeof(uint64_t), access_at(site, 0));
        meet((meeting_t){
            .collective = COLLECTIVE_WAIT, .site = site, .party = PARTY_GROUP, .arguments = {*(uint64_t*)EXCHANGE}});
    }
}

void meet_for_block(pointer_t pointer, uint64_t place, size_t size, bool writes, uint32_t site)
{
    if (writes)
        transfer(self->fiber->values, (byte*)EXCHANGE, size);
    meet((meeting_t){.collective = writes ? COLLECTIVE_BLOCK_WRITE : COLLECTIVE_BLOCK_READ,
                     .site = site,
                     .arguments = {pointer, place}});
}

// Of a block of words, lane l holds words l, l + lanes, l + 2 * lanes and so on.
EXPORT void pitchspec_block(pointer_t pointer, uint32_t word, uint32_t count, uint32_t writes, uint32_t site)
{
    require_defined(0, sizeof pointer, site);
    meet_for_block(pointer, 0, word * count, writes, site);
    pointer = self->fiber->meeting.arguments[0];
    if (pointer % (writes || object_of(pointer)->space == SPACE_LOCAL_MEMORY ? 16 : 4))
        report_at(CAUSE_MISALIGNED_BLOCK, site, pointer, word * count, writes);
    for (uint32_t n = 0; n < count; ++n) {
        const pointer_t own = pointer + (self->lane + n * grid.lanes) * word;
        if (writes)
            write_from(own, self->fiber->values + n * word, word, access_at(site, 0));
        else
            read_into((byte*)EXCHANGE + n * word, own, word, access_at(site, 0));
    }
}
