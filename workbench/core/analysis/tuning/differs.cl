// Sets `flag` if two buffers of `size` bytes differ. Each work-item takes a word, and the first few a last byte.
__kernel void differs(__global const uchar *a, __global const uchar *b, ulong size, __global uint *flag) {
    size_t i = get_global_id(0), words = size / 8;
    if (i < words && ((__global const ulong *)a)[i] != ((__global const ulong *)b)[i]) *flag = 1;
    if (i < size % 8 && a[8 * words + i] != b[8 * words + i]) *flag = 1;
}
