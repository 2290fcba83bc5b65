// Goes before a traced kernel, which gains WB_TRACE_PARAMETERS, WB_TRACE_BEGIN and WB_TRACE_END.
// A work-group's record is its start, its end and its compute unit. The start has its bits flipped, so
// that the largest is the earliest.
#define WB_TRACE_PARAMETERS __global ulong *wb_records, int wb_sizes_only
#define WB_TRACE_BEGIN \
    wb_start(wb_records, wb_sizes_only); \
    if (wb_sizes_only) { wb_tell_sizes(wb_records); return; }
// What `return` means in its body. It still takes what follows it, as in `return finish(x);`.
#define WB_TRACE_RETURN for (int wb_once = 0;; wb_once++) if (wb_once) goto wb_done; else
#define WB_TRACE_END wb_done: wb_end(wb_records);
#define WB_INLINE static inline __attribute__((always_inline))

WB_INLINE __global ulong *wb_record(__global ulong *records) {
    return records + 3 * (get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2)));
}

WB_INLINE size_t wb_item(void) {
    return get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
}

WB_INLINE void wb_tell_sizes(__global ulong *sizes) {
    if (wb_item() == 0 && wb_record(sizes) == sizes)
        for (uint d = 0; d < 3; d++) sizes[d] = get_local_size(d);
}

#ifdef WB_NVIDIA

WB_INLINE ulong wb_now(void) {
    ulong nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds) : : "memory");
    return nanoseconds;
}

// Warps start and end in any order, and a barrier would change the kernel. One lane of each reports.
WB_INLINE void wb_keep_largest(__global ulong *slot, ulong value) {
    uint active, lower;
    asm volatile("activemask.b32 %0;" : "=r"(active));
    asm volatile("mov.u32 %0, %%lanemask_lt;" : "=r"(lower));
    if ((active & lower) == 0) asm volatile("red.global.max.u64 [%0], %1;" : : "l"(slot), "l"(value) : "memory");
}

WB_INLINE void wb_start(__global ulong *records, int skip) {
    ulong now = wb_now();
    if (skip) return;
    wb_keep_largest(wb_record(records), ~now);
    uint unit;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(unit));
    if (wb_item() == 0) wb_record(records)[2] = unit;
}

WB_INLINE void wb_end(__global ulong *records) { wb_keep_largest(wb_record(records) + 1, wb_now()); }

#else

// A CPU runs a work-group on one thread, from its first work-item to its last.
WB_INLINE void wb_start(__global ulong *records, int skip) {
    if (!skip && wb_item() == 0) wb_record(records)[0] = ~__builtin_readcyclecounter();
}

WB_INLINE void wb_end(__global ulong *records) {
    if (wb_item() == get_local_size(0) * get_local_size(1) * get_local_size(2) - 1)
        wb_record(records)[1] = __builtin_readcyclecounter();
}

__kernel void wb_clock(__global ulong *cycles) { *cycles = __builtin_readcyclecounter(); }

#endif
