// Places work-items in a grid by squares of four. NVIDIA's local memory serves a float4 in half the passes when each
// work-item shares its address with a neighbour in its square, which then holds along rows and columns alike.

#define PAIRED_ROW(item, columns) ((item) / (2 * (columns)) * 2 + (item) / 2 % 2)
#define PAIRED_COLUMN(item, columns) ((item) / 4 % ((columns) / 2) * 2 + (item) % 2)
