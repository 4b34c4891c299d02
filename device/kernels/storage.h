// Reads the input and writes the output by address, whether they are buffers or images.

#define PIXEL(image, n) ((int2)((n) % get_image_width(image), (n) / get_image_width(image)))

#if INPUT0_CHANNELS
#define INPUT_MEMORY __read_only image2d_t
#define READ(input, index) read_channel(input, index)

static float read_channel(__read_only image2d_t image, int index)
{
    const float4 pixel = read_imagef(image, PIXEL(image, index / INPUT0_CHANNELS));
    const int channel = index % INPUT0_CHANNELS;
    return channel == 0 ? pixel.x : channel == 1 ? pixel.y : channel == 2 ? pixel.z : pixel.w;
}
#else
#define INPUT_MEMORY const __global INPUT0_TYPE*
#define READ(input, index) INPUT0_LOAD(input, index)
#endif

#if OUTPUT_CHANNELS
#define OUTPUT_MEMORY __write_only image2d_t
// An image is written a whole pixel at a time: one value, or a float4 for four channels.
#define WRITE(output, index, value) write_imagef(output, PIXEL(output, (index) / OUTPUT_CHANNELS), (float4)(value))
#else
#define OUTPUT_MEMORY __global OUTPUT_TYPE*
#define WRITE(output, index, value) OUTPUT_STORE(output, index, value)
#endif
