// op: conv
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM
// op_parameters: auto_pad=any

#if OP_CONV_TRANSPOSE
// The input that reaches output n through a tap, or -1.
static int source(int n, int tap, int stride, int dilation, int before)
{
    const int scaled = n + before - tap * dilation;
    return scaled % stride ? -1 : scaled / stride;
}
#else
// The input that output n reads through a tap.
static int source(int n, int tap, int stride, int dilation, int before)
{
    return n * stride + tap * dilation - before;
}
#endif

KERNEL(conv)(
#if OP_Q_LINEAR_CONV
    const __global INPUT0_TYPE* input, const __global float* x_scale, const __global INPUT2_TYPE* x_zero,
    const __global INPUT3_TYPE* weights, const __global float* w_scale, const __global INPUT5_TYPE* w_zero,
    const __global float* y_scale, const __global INPUT7_TYPE* y_zero, const __global int* bias,
#elif OP_CONV || OP_CONV_TRANSPOSE
    const __global INPUT0_TYPE* input, const __global INPUT1_TYPE* weights, const __global INPUT2_TYPE* bias,
#endif
    __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), y = get_global_id(1);
    const int o = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
    const int channels = INPUT0_FEATURE_NUM / GROUP, filters = OUTPUT_FEATURE_NUM / GROUP;
#if OP_Q_LINEAR_CONV
    const int own = PER_AXIS ? o : 0;
    int sum = bias[o];
#else
    float sum = INPUT2_LOAD(bias, o);
#endif
    for (int j = 0; j < KERNEL_SHAPE_Y; ++j)
        for (int k = 0; k < KERNEL_SHAPE_X; ++k) {
            const int row = source(y, j, STRIDES_Y, DILATIONS_Y, PADS_BEFORE_Y);
            const int column = source(x, k, STRIDES_X, DILATIONS_X, PADS_BEFORE_X);
            if (row < 0 || row >= INPUT0_SIZE_Y || column < 0 || column >= INPUT0_SIZE_X)
                continue;
            for (int i = 0; i < channels; ++i) {
                const int f = o / filters * channels + i, from = GET_DATA_INDEX(INPUT0, b, f, row, column);
#if OP_Q_LINEAR_CONV
                sum += (input[from] - *x_zero) * (weights[GET_DATA_INDEX(INPUT3, o, i, j, k)] - w_zero[own]);
#elif OP_CONV_TRANSPOSE
                sum += INPUT0_LOAD(input, from) * INPUT1_LOAD(weights, GET_DATA_INDEX(INPUT1, f, o % filters, j, k));
#else
                sum += INPUT0_LOAD(input, from) * INPUT1_LOAD(weights, GET_DATA_INDEX(INPUT1, o, i, j, k));
#endif
            }
        }
#if OP_Q_LINEAR_CONV
    const float value = rint(sum * (*x_scale * w_scale[own] / *y_scale)) + *y_zero;
    OUTPUT_STORE(output, GET_DATA_INDEX(OUTPUT, b, o, y, x), value);
#else
    OUTPUT_STORE(output, GET_DATA_INDEX(OUTPUT, b, o, y, x), sum);
#endif
}
