// The address of an element in each of clDNN's 45 layouts, written apart from the reference.
// T is a tensor's prefix. Coordinates come in logical order, already in brackets.

#define PITCHSPEC_CEIL(n, m) (((n) + (m) - 1) / (m))
#define PITCHSPEC_UP(n, m) (PITCHSPEC_CEIL(n, m) * (m))
#define PITCHSPEC_EXTENT(T, axis) (T##_PAD_BEFORE_##axis + T##_##axis + T##_PAD_AFTER_##axis)

// Data whose address is a sum of host pitches.
#define PITCHSPEC_INDEX_bf(T, b, f) (T##_OFFSET + b * T##_BATCH_PITCH + f * T##_FEATURE_PITCH)
#define PITCHSPEC_INDEX_fb(T, b, f) PITCHSPEC_INDEX_bf(T, b, f)
#define PITCHSPEC_INDEX_bfyx(T, b, f, y, x) (PITCHSPEC_INDEX_bf(T, b, f) + y * T##_Y_PITCH + x * T##_X_PITCH)
#define PITCHSPEC_INDEX_yxfb(T, b, f, y, x) PITCHSPEC_INDEX_bfyx(T, b, f, y, x)
#define PITCHSPEC_INDEX_byxf(T, b, f, y, x) PITCHSPEC_INDEX_bfyx(T, b, f, y, x)
#define PITCHSPEC_INDEX_fyxb(T, b, f, y, x) PITCHSPEC_INDEX_bfyx(T, b, f, y, x)
#define PITCHSPEC_INDEX_brfyx(T, b, r, f, y, x) (PITCHSPEC_INDEX_bfyx(T, b, f, y, x) + r * T##_ROI_PITCH)
#define PITCHSPEC_INDEX_winograd_2x3_s1_data(T, b, f, y, x) PITCHSPEC_INDEX_bfyx(T, b, f, y, x)
#define PITCHSPEC_INDEX_byxf_af32(T, b, f, y, x) PITCHSPEC_INDEX_bfyx(T, b, f, y, x)
#define PITCHSPEC_INDEX_byx8_f4(T, b, f, y, x) PITCHSPEC_INDEX_bfyx(T, b, f, y, x)

// Blocked data.
#define PITCHSPEC_PIXELS(T) (PITCHSPEC_EXTENT(T, SIZE_Y) * PITCHSPEC_EXTENT(T, SIZE_X))
#define PITCHSPEC_PIXEL(T, y, x) \
    ((y + T##_PAD_BEFORE_SIZE_Y) * PITCHSPEC_EXTENT(T, SIZE_X) + x + T##_PAD_BEFORE_SIZE_X)
#define PITCHSPEC_BS_F(T, b, f, n) (b / n * T##_BATCH_PITCH * n + f * n + b % n)
#define PITCHSPEC_INDEX_bs_f_bsv8__af8(T, b, f) PITCHSPEC_BS_F(T, b, f, 8)
#define PITCHSPEC_INDEX_bs_f_bsv16__af8(T, b, f) PITCHSPEC_BS_F(T, b, f, 16)
#define PITCHSPEC_INDEX_bf8_xy16(T, b, f, y, x) \
    (b * T##_BATCH_PITCH + f / 8 * 8 * T##_FEATURE_PITCH + PITCHSPEC_PIXEL(T, y, x) / 16 * 128 + f % 8 * 16 \
     + PITCHSPEC_PIXEL(T, y, x) % 16)
#define PITCHSPEC_INDEX_fs_bs_yx_bsv4_fsv32(T, b, f, y, x) \
    (((f / 32 * PITCHSPEC_CEIL(T##_BATCH_NUM, 4) + b / 4) * PITCHSPEC_PIXELS(T) + PITCHSPEC_PIXEL(T, y, x)) * 128 \
     + b % 4 * 32 + f % 32)
#define PITCHSPEC_INDEX_b_fs_yx_fsv4(T, b, f, y, x) \
    ((b + T##_PAD_BEFORE_BATCH_NUM) * T##_BATCH_PITCH + (f + T##_PAD_BEFORE_FEATURE_NUM) / 4 * 4 * T##_FEATURE_PITCH \
     + PITCHSPEC_PIXEL(T, y, x) * 4 + (f + T##_PAD_BEFORE_FEATURE_NUM) % 4)

// Weights whose address is a sum of host pitches.
#define PITCHSPEC_INDEX_oi(T, o, i) (o * T##_OFM_PITCH + i * T##_IFM_PITCH)
#define PITCHSPEC_INDEX_io(T, o, i) PITCHSPEC_INDEX_oi(T, o, i)
#define PITCHSPEC_INDEX_oiyx(T, o, i, y, x) (PITCHSPEC_INDEX_oi(T, o, i) + y * T##_Y_PITCH + x * T##_X_PITCH)
#define PITCHSPEC_INDEX_oyxi(T, o, i, y, x) PITCHSPEC_INDEX_oiyx(T, o, i, y, x)
#define PITCHSPEC_INDEX_iyxo(T, o, i, y, x) PITCHSPEC_INDEX_oiyx(T, o, i, y, x)
#define PITCHSPEC_INDEX_yxio(T, o, i, y, x) PITCHSPEC_INDEX_oiyx(T, o, i, y, x)
#define PITCHSPEC_INDEX_winograd_2x3_s1_weights(T, o, i, y, x) PITCHSPEC_INDEX_oiyx(T, o, i, y, x)
#define PITCHSPEC_INDEX_bf_lyx_yx(T, o, i, ly, lx, y, x) \
    (PITCHSPEC_INDEX_oiyx(T, o, i, y, x) + ly * T##_LY_PITCH + lx * T##_LX_PITCH)

// Weights with n outputs side by side.
#define PITCHSPEC_TAPS(T) (T##_SIZE_Y * T##_SIZE_X)
#define PITCHSPEC_TAP(T, y, x) (y * T##_SIZE_X + x)
#define PITCHSPEC_OSV(T, o, i, y, x, n) \
    ((o / n * T##_OFM_PITCH + i * T##_IFM_PITCH + y * T##_Y_PITCH + x * T##_X_PITCH) * n + o % n)
#define PITCHSPEC_INDEX_os_iyx_osv16(T, o, i, y, x) PITCHSPEC_OSV(T, o, i, y, x, 16)
#define PITCHSPEC_INDEX_os_iyx_osv32(T, o, i, y, x) PITCHSPEC_OSV(T, o, i, y, x, 32)
#define PITCHSPEC_INDEX_os_iyx_osv64(T, o, i, y, x) PITCHSPEC_OSV(T, o, i, y, x, 64)
#define PITCHSPEC_INDEX_os_iyx_osv16_rotate_180(T, o, i, y, x) \
    PITCHSPEC_OSV(T, o, i, (T##_SIZE_Y - 1 - y), (T##_SIZE_X - 1 - x), 16)
#define PITCHSPEC_INDEX_os_i_osv16(T, o, i) PITCHSPEC_OSV(T, o, i, 0, 0, 16)
#define PITCHSPEC_INDEX_os_i_osv8__ai8(T, o, i) PITCHSPEC_OSV(T, o, i, 0, 0, 8)
#define PITCHSPEC_INDEX_os_i_osv16__ai8(T, o, i) PITCHSPEC_OSV(T, o, i, 0, 0, 16)

// Weights that pair neighbouring taps. A last column with no partner holds 32 outputs side by side.
#define PITCHSPEC_PAIRED(T, o, tap, n, align) \
    (tap / 2 * 2 * PITCHSPEC_UP(T##_OFM_NUM, align) + o / n * 2 * n + tap % 2 * n + o % n)
#define PITCHSPEC_XSV2(T, o, i, y, x, n) \
    (i * T##_IFM_PITCH + y * T##_Y_PITCH + PITCHSPEC_PAIRED(T, o, x, (x % 2 == 0 && x == T##_SIZE_X - 1 ? 32 : n), 32))
#define PITCHSPEC_INDEX_i_yxs_os_yxsv2_osv16(T, o, i, y, x) \
    (i * T##_IFM_PITCH + PITCHSPEC_PAIRED(T, o, PITCHSPEC_TAP(T, y, x), 16, 16))
#define PITCHSPEC_INDEX_iy_xs_os_xsv2_osv16__ao32(T, o, i, y, x) PITCHSPEC_XSV2(T, o, i, y, x, 16)
#define PITCHSPEC_INDEX_iy_xs_os_xsv2_osv8__ao32(T, o, i, y, x) PITCHSPEC_XSV2(T, o, i, y, x, 8)

// Weights blocked for integer dot products.
#define PITCHSPEC_SWIZZLE(o) (o / 32 * 32 + o % 4 * 8 + o % 32 / 4)
#define PITCHSPEC_INDEX_os_is_yx_isa8_osv8_isv4(T, o, i, y, x) \
    ((o / 8 * PITCHSPEC_CEIL(T##_IFM_NUM, 32) + i / 32) * T##_SIZE_Y * T##_Y_PITCH + y * T##_Y_PITCH + x * T##_X_PITCH \
     + i % 32 / 4 * 32 + o % 8 * 4 + i % 4)
#define PITCHSPEC_INDEX_os_is_yx_isa8_osv8_isv4_swizzled_by_4(T, o, i, y, x) \
    PITCHSPEC_INDEX_os_is_yx_isa8_osv8_isv4(T, PITCHSPEC_SWIZZLE(o), i, y, x)
#define PITCHSPEC_ISV32(T, o, i, y, x, outputs) \
    (((i / 32 * outputs + o) * PITCHSPEC_TAPS(T) + PITCHSPEC_TAP(T, y, x)) * 32 + i % 32)
#define PITCHSPEC_INDEX_is_o_yx_isv32(T, o, i, y, x) PITCHSPEC_ISV32(T, o, i, y, x, T##_OFM_NUM)
#define PITCHSPEC_INDEX_is_o32_yx_isv32_swizzled_by_4(T, o, i, y, x) \
    PITCHSPEC_ISV32(T, PITCHSPEC_SWIZZLE(o), i, y, x, PITCHSPEC_UP(T##_OFM_NUM, 32))
#define PITCHSPEC_OSV_ISV4(T, o, i, y, x, n) \
    (o / n * n * T##_OFM_PITCH + (i / 4 * T##_IFM_PITCH + y * T##_Y_PITCH + x) * n * 4 + o % n * 4 + i % 4)
#define PITCHSPEC_INDEX_os_is_y_x8_osv8_isv4(T, o, i, y, x) PITCHSPEC_OSV_ISV4(T, o, i, y, x, 8)
#define PITCHSPEC_INDEX_os_is_yx_osv16_isv4(T, o, i, y, x) PITCHSPEC_OSV_ISV4(T, o, i, y, x, 16)

// Fused Winograd weights: k is the Winograd index, and `kept` the axis that was not transformed.
#define PITCHSPEC_K_INSIDE(T, o, i, kept, k, n) \
    ((((i * PITCHSPEC_CEIL(T##_OFM_NUM, n) + o / n) * T##_SIZE_X + k) * T##_SIZE_Y + kept) * n + o % n)
#define PITCHSPEC_INDEX_winograd_2x3_s1_fused_weights(T, o, i, kept, k) PITCHSPEC_K_INSIDE(T, o, i, kept, k, 8)
#define PITCHSPEC_INDEX_winograd_6x3_s1_fused_weights(T, o, i, kept, k) \
    ((((k * T##_IFM_NUM + i) * PITCHSPEC_CEIL(T##_OFM_NUM, 16) + o / 16) * T##_SIZE_Y + kept) * 16 + o % 16)

// Images: (row * width + column) * channels + channel.
#define PITCHSPEC_INDEX_image_2d_weights_c4_fyx_b(T, o, i, y, x) \
    (o * PITCHSPEC_UP(T##_IFM_NUM * PITCHSPEC_TAPS(T), 4) + i * PITCHSPEC_TAPS(T) + PITCHSPEC_TAP(T, y, x))
#define PITCHSPEC_INDEX_image_2d_weights_c1_b_fyx(T, o, i, y, x) \
    ((i * PITCHSPEC_TAPS(T) + PITCHSPEC_TAP(T, y, x)) * T##_OFM_NUM + o)
#define PITCHSPEC_INDEX_image_2d_weights_winograd_6x3_s1_fbxyb(T, o, i, kept, k) \
    PITCHSPEC_K_INSIDE(T, o, i, kept, k, 16)
#define PITCHSPEC_INDEX_image_2d_weights_winograd_6x3_s1_xfbyb(T, o, i, kept, k) \
    PITCHSPEC_INDEX_winograd_6x3_s1_fused_weights(T, o, i, kept, k)
