// A place is an array of coordinates, in the order b, f, y, x.
#define SIZES_OF(T) {CAT(T, _BATCH_NUM), CAT(T, _FEATURE_NUM), CAT(T, _SIZE_Y), CAT(T, _SIZE_X)}
#define AT(T, place) GET_DATA_INDEX(T, place[0], place[1], place[2], place[3])

// The nth place of a tensor of these sizes.
static void unravel(int n, const int sizes[4], int place[4])
{
    for (int axis = 3; axis >= 0; --axis) {
        place[axis] = n % sizes[axis];
        n /= sizes[axis];
    }
}
