// Goes before every kernel: the functions of Intel's sub-group extensions, which clang does not declare by itself.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#undef cl_khr_extended_bit_ops
#if __OPENCL_C_VERSION__ < 200 && defined(__opencl_subgroup_builtins)
__attribute__((overloadable)) uint get_enqueued_num_sub_groups(void);
#define sub_group_barrier(flags, ...) sub_group_barrier(flags)  // This version has no names for scopes.
#endif

#ifdef cl_intel_subgroups
#define __DECLARE __attribute__((overloadable))
#define __SHUFFLES(T) \
    __DECLARE T intel_sub_group_shuffle(T, uint); __DECLARE T intel_sub_group_shuffle_xor(T, uint); \
    __DECLARE T intel_sub_group_shuffle_down(T, T, uint); __DECLARE T intel_sub_group_shuffle_up(T, T, uint);
#define __WIDTHS(F, T) F(T) F(T##2) F(T##3) F(T##4) F(T##8) F(T##16)
#define __BROADCAST(T) __DECLARE T intel_sub_group_broadcast(T, uint);
#define __FOLDS(T, op) \
    __DECLARE T intel_sub_group_reduce##op(T); __DECLARE T intel_sub_group_scan_inclusive##op(T); \
    __DECLARE T intel_sub_group_scan_exclusive##op(T);
#define __NARROW(T) __WIDTHS(__SHUFFLES, T) __WIDTHS(__BROADCAST, T) __FOLDS(T, _add) __FOLDS(T, _min) __FOLDS(T, _max)
__NARROW(char) __NARROW(uchar) __NARROW(short) __NARROW(ushort)
__WIDTHS(__SHUFFLES, int) __WIDTHS(__SHUFFLES, uint) __WIDTHS(__SHUFFLES, float)
__WIDTHS(__SHUFFLES, long) __WIDTHS(__SHUFFLES, ulong)
#ifdef cl_khr_fp16
__WIDTHS(__SHUFFLES, half)
#endif
#ifdef cl_khr_fp64
__WIDTHS(__SHUFFLES, double)
#endif

#define __BLOCK_AT(V, suffix, from, to) \
    __DECLARE V intel_sub_group_block_read##suffix from; __DECLARE void intel_sub_group_block_write##suffix to;
#if __OPENCL_C_VERSION__ >= 200
#define __READ_WRITE(V, suffix) __BLOCK_AT(V, suffix, (__read_write image2d_t, int2), (__read_write image2d_t, int2, V))
#else
#define __READ_WRITE(V, suffix)
#endif
#define __BLOCK(T, suffix, n) \
    __BLOCK_AT(T##n, suffix##n, (const __global T*), (__global T*, T##n)) \
    __BLOCK_AT(T##n, suffix##n, (const __local T*), (__local T*, T##n)) \
    __BLOCK_AT(T##n, suffix##n, (__read_only image2d_t, int2), (__write_only image2d_t, int2, T##n)) \
    __READ_WRITE(T##n, suffix##n)
#define __BLOCKS(T, suffix) __BLOCK(T, suffix, ) __BLOCK(T, suffix, 2) __BLOCK(T, suffix, 4) __BLOCK(T, suffix, 8)
__BLOCKS(uint, ) __BLOCKS(uint, _ui) __BLOCKS(ushort, _us) __BLOCKS(uchar, _uc) __BLOCKS(ulong, _ul)
__BLOCK(ushort, _us, 16) __BLOCK(uchar, _uc, 16)
#endif
