// op: ops.py:squares
// dtypes: input0=i8 output=i32
// global_size: OUTPUT_FEATURE_NUM, OUTPUT_BATCH_NUM

#define IN(i) input[GET_DATA_INDEX(INPUT0, row, i, 0, 0)]
#define OUT(i) output[GET_DATA_INDEX(OUTPUT, row, i, 0, 0)]

kernel void squares(const global char* input, global int* output)
{
    const int i = get_global_id(0), row = get_global_id(1);
    const uint word = as_uint((char4)(IN(4 * i), IN(4 * i + 1), IN(4 * i + 2), IN(4 * i + 3)));
    OUT(i) = FAULT ? dot_acc_sat_4x8packed_us_int(word, word, 0) : dot_acc_sat_4x8packed_ss_int(word, word, 0);
}
