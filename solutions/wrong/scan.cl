// Wrong: a work-item may read a neighbour that has already taken this step.
#define GROUP 64

__kernel void scan(__global const float *x, __global float *y, int n) {
    __local float part[GROUP];
    int i = get_global_id(0), l = get_local_id(0);
    part[l] = i < n ? x[i] : 0;
    for (int reach = 1; reach < GROUP; reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        float left = l >= reach ? part[l - reach] : 0;
        part[l] += left;
    }
    if (i < n) y[i] = part[l];
}
