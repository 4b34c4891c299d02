// op: ops.py:twice
// entry: scale_2
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_BATCH_NUM

#define IN(i) input[GET_DATA_INDEX(INPUT0, row, i, 0, 0)]
#define OUT(i) output[GET_DATA_INDEX(OUTPUT, row, i, 0, 0)]
#define SCALE(factor) \
    kernel void scale_##factor(const global float* input, global float* output) { \
        const int i = get_global_id(0), row = get_global_id(1); \
        OUT(i) = factor * IN(FAULT ? i % 5 : i); \
    }

SCALE(2)
SCALE(3)

kernel void for_another_device(global float32* wide) { *wide = vendor_function(); }
