// Under Oclgrind, work-items may reach one barrier from different callers. So all that wait, whether for their
// sub-group, their work-group or the kernel's end, go round the same barriers, and work-item 0 says who goes on.
// The barriers fence the scratch memory's address space alone, which leaves races in the other one to be seen.

#define PITCHSPEC_JOINING (ULONG_MAX - 1)
#define PITCHSPEC_LEAVING ULONG_MAX
typedef struct { ulong path; int source; uint fence, looped, verdict, fences, abandoned; } pitchspec_post_t;
#define PITCHSPEC_POSTS PITCHSPEC_SCRATCH pitchspec_post_t*

// Lets the earliest call of one sub-group go on, and says what it fences. A shuffle comes before a call that needs
// all lanes, since the lanes in it have still to get there.
static uint pitchspec_choose(PITCHSPEC_POSTS posts, uint size, __global pitchspec_note_t* notes)
{
    uint chosen = 0, fences = 0;
    for (uint lane = 1; lane < size; ++lane) {
        if (posts[lane].path == posts[chosen].path)
            continue;
        const bool shuffles = posts[lane].source != PITCHSPEC_ALL, rival = posts[chosen].source != PITCHSPEC_ALL;
        if (shuffles == rival ? posts[lane].path < posts[chosen].path : shuffles)
            chosen = lane;
        // Lanes that have gone round a loop may be ahead of the others, or behind them.
        if (shuffles && rival && posts[chosen].looped)
            atomic_or(&notes->flags, PITCHSPEC_GUESSED);
    }
    const ulong path = posts[chosen].path;
    for (uint lane = 0; lane < size; ++lane) {
        const int source = posts[lane].source;
        const bool alone = source != PITCHSPEC_ALL && posts[source].path != path;
        const bool goes = posts[lane].path == path && path < PITCHSPEC_JOINING;
        posts[lane].verdict = !goes ? PITCHSPEC_WAIT : alone ? PITCHSPEC_GO_ALONE : PITCHSPEC_GO;
        fences |= goes ? posts[lane].fence : 0;
    }
    return fences;
}

static void pitchspec_schedule(PITCHSPEC_POSTS posts, uint lanes, __global pitchspec_note_t* notes)
{
    const uint items = pitchspec_real_size();
    uint fences = 0, parted = 0, busy = 0;
    for (uint id = 0; id < items; ++id) {
        parted |= posts[id].path != posts->path;
        busy |= posts[id].path < PITCHSPEC_JOINING;
    }
    if (busy && parted)
        atomic_or(&notes->flags, PITCHSPEC_PARTED);
    for (uint first = 0; busy && first < items; first += lanes)
        fences |= pitchspec_choose(posts + first, min(lanes, items - first), notes);
    for (uint id = 0; !busy && id < items; ++id)
        posts[id].verdict = PITCHSPEC_GO;
    posts->fences = fences;
    // Some have left while others wait at a barrier. Oclgrind will report that, if they all go their ways.
    posts->abandoned = !busy && parted;
}

static uint pitchspec_take_turns(pitchspec_lane_t* self, ulong path, int source, uint fence)
{
    PITCHSPEC_POSTS posts = (PITCHSPEC_POSTS)(self->scratch + 2 * self->items + 1);
    PITCHSPEC_POSTS own = posts + self->first + self->lane;
    own->path = path;
    own->source = source;
    own->fence = fence;
    own->looped = path <= self->previous;
    barrier(PITCHSPEC_SCRATCH_FENCE);
    if (own == posts)
        pitchspec_schedule(posts, self->lanes, self->notes);
    barrier(PITCHSPEC_SCRATCH_FENCE);
    if (posts->fences)
        barrier(posts->fences);
    self->abandoned = posts->abandoned;
    return own->verdict;
}

// Mostly all make the same call, and a roll call shows that at a fifth of the cost.
typedef struct { uint arrivals, last, differed[2]; } pitchspec_roll_t;
#define PITCHSPEC_ROLL(self) ((PITCHSPEC_SCRATCH pitchspec_roll_t*)(self->scratch + 2 * self->items))

static void pitchspec_open_roll(pitchspec_lane_t* self)
{
    if (self->first + self->lane == 0)
        *(PITCHSPEC_SCRATCH uint4*)PITCHSPEC_ROLL(self) = 0;
    barrier(PITCHSPEC_SCRATCH_FENCE);
}

// The one barrier that all reach. What stands round it is inlined, since Oclgrind is slow to set up a call.
static void pitchspec_meet(void) { barrier(PITCHSPEC_SCRATCH_FENCE); }

PITCHSPEC_INLINE uint pitchspec_round(pitchspec_lane_t* self, ulong path, int source, uint fence)
{
    if (self->abandoned)
        return PITCHSPEC_GO;
    PITCHSPEC_SCRATCH pitchspec_roll_t* roll = PITCHSPEC_ROLL(self);
    const uint name = path % 4294967291ul, round = ++self->rounds;
    if ((atomic_xchg(&roll->last, name) != name) & (atomic_inc(&roll->arrivals) % self->items != 0))
        atomic_xchg(&roll->differed[round % 2], round);
    pitchspec_meet();
    const bool alike = roll->differed[round % 2] != round && !fence;
    const uint verdict = alike ? PITCHSPEC_GO : pitchspec_take_turns(self, path, source, fence);
    if (verdict && path < PITCHSPEC_JOINING)
        self->previous = path;
    return verdict;
}

static void pitchspec_wait(pitchspec_lane_t* self, ulong path)
{
    while (!pitchspec_round(self, path, PITCHSPEC_ALL, 0)) {}
}

#pragma OPENCL EXTENSION __cl_clang_function_pointers : begin
#pragma OPENCL EXTENSION __cl_clang_function_pointers : end
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
static void pitchspec_leave(pitchspec_lane_t (*self)[1]) { pitchspec_wait(*self, PITCHSPEC_LEAVING); }
#define PITCHSPEC_AT_START pitchspec_open_roll(pitchspec_lane);
#define PITCHSPEC_AT_EXIT __attribute__((cleanup(pitchspec_leave)))

#define PITCHSPEC_JOIN pitchspec_wait(pitchspec_lane, PITCHSPEC_JOINING)
#define barrier(flags) (PITCHSPEC_JOIN, barrier(flags))
#define work_group_barrier(flags, ...) barrier(flags)
#define wait_group_events(...) (PITCHSPEC_JOIN, wait_group_events(__VA_ARGS__))
