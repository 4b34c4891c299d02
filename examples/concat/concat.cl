// op: concat.py
// layouts: output=b_fs_yx_fsv4
// output_tail: untouched
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, ceil_div(OUTPUT_FEATURE_NUM, 4) * OUTPUT_BATCH_NUM

// A part may begin and end inside a block of four features, whose other lanes are then its neighbours'.
KERNEL(concat)(const __global INPUT0_TYPE* part, __global OUTPUT_TYPE* joined)
{
    const int x = get_global_id(0), y = get_global_id(1), slices = (OUTPUT_FEATURE_NUM + 3) / 4;
    const int first = (int)get_global_id(2) % slices * 4, b = (int)get_global_id(2) / slices;
    for (int f = first; f < first + 4; ++f) {
        if (f < OUTPUT_FEATURE_NUM)
            joined[OUTPUT_GET_INDEX(b, f, y, x)] = part[GET_DATA_INDEX(INPUT0, b, f, y, x)];
    }
}
