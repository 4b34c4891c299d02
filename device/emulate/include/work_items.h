// Work-groups that differ from those which the runtime launches. The launch has one axis, and each work-item works
// out where it stands in the kernel's own grid. groups.py plans the launches and fills `pitchspec_grid`.
// PITCHSPEC_BEGIN opens each kernel, and `pitchspec_item` is passed to each function that needs it.

#define PITCHSPEC_INLINE static inline __attribute__((overloadable, always_inline, nodebug))

typedef struct {
    ulong axes, global_size[3], enqueued_size[3];
    // This launch runs a box of work-groups of one size.
    ulong local_size[3], first_group[3], groups[3];
    // Each is run as so many of the runtime's, of which the first starts at this work-item.
    ulong pieces, first_item;
    ulong lanes;
} pitchspec_grid_t;

typedef struct {
    __constant pitchspec_grid_t* grid;
    size_t group[3], local_id[3];
    uint linear_id, items;
} pitchspec_item_t;

PITCHSPEC_INLINE void pitchspec_locate(pitchspec_item_t* item, __constant pitchspec_grid_t* grid)
{
    const ulong group = get_group_id(0) / grid->pieces, row = group / grid->groups[0];
    const uint id = grid->first_item + get_group_id(0) % grid->pieces * get_local_size(0) + get_local_id(0);
    const uint width = grid->local_size[0], height = grid->local_size[1];
    item->grid = grid;
    item->group[0] = grid->first_group[0] + group % grid->groups[0];
    item->group[1] = grid->first_group[1] + row % grid->groups[1];
    item->group[2] = grid->first_group[2] + row / grid->groups[1];
    item->local_id[0] = id % width;
    item->local_id[1] = id / width % height;
    item->local_id[2] = id / width / height;
    item->linear_id = id;
    item->items = width * height * grid->local_size[2];
}

#define PITCHSPEC_ALONG(name, value, otherwise) \
    PITCHSPEC_INLINE size_t pitchspec_##name(const pitchspec_item_t* item, uint axis) { \
        __constant pitchspec_grid_t* grid = item->grid; \
        return axis < 3 ? value : otherwise; \
    }
PITCHSPEC_ALONG(global_id, item->group[axis] * grid->enqueued_size[axis] + item->local_id[axis], 0)
PITCHSPEC_ALONG(axes, grid->axes, 0)
PITCHSPEC_ALONG(linear_id, item->linear_id, 0)
PITCHSPEC_ALONG(local_id, item->local_id[axis], 0)
PITCHSPEC_ALONG(group_id, item->group[axis], 0)
PITCHSPEC_ALONG(global_size, grid->global_size[axis], 1)
PITCHSPEC_ALONG(local_size, grid->local_size[axis], 1)
PITCHSPEC_ALONG(enqueued_size, grid->enqueued_size[axis], 1)
PITCHSPEC_ALONG(groups, (grid->global_size[axis] + grid->enqueued_size[axis] - 1) / grid->enqueued_size[axis], 1)

// What the runtime itself says, for the headers that follow.
PITCHSPEC_INLINE uint pitchspec_real_id(void) { return get_local_id(0); }
PITCHSPEC_INLINE uint pitchspec_real_size(void) { return get_local_size(0); }

#define PITCHSPEC_BEGIN \
    pitchspec_item_t pitchspec_item[1]; \
    pitchspec_locate(pitchspec_item, (__constant pitchspec_grid_t*)pitchspec_grid);

// builder.py holds the launch to this attribute.
#define reqd_work_group_size(...)
#define get_work_dim() ((uint)pitchspec_axes(pitchspec_item, 0))
#define get_global_id(axis) pitchspec_global_id(pitchspec_item, axis)
#define get_local_id(axis) pitchspec_local_id(pitchspec_item, axis)
#define get_group_id(axis) pitchspec_group_id(pitchspec_item, axis)
#define get_global_size(axis) pitchspec_global_size(pitchspec_item, axis)
#define get_local_size(axis) pitchspec_local_size(pitchspec_item, axis)
#define get_enqueued_local_size(axis) pitchspec_enqueued_size(pitchspec_item, axis)
#define get_num_groups(axis) pitchspec_groups(pitchspec_item, axis)
#define get_local_linear_id() pitchspec_linear_id(pitchspec_item, 0)
#define get_global_linear_id() \
    ((get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0))
