// Lets a launch of chosen work-groups, laid in a row along its last dimension, see the ids and sizes
// of the whole range. WB_GROUP is a work-group's linear id in that range.
#define WB_PICK(d, x, y, z, beyond) ((size_t)((d) == 0 ? (x) : (d) == 1 ? (y) : (d) == 2 ? (z) : (beyond)))
#define WB_NUM_GROUPS(d) WB_PICK(d, WB_GROUPS_0, WB_GROUPS_1, WB_GROUPS_2, 1)
#define WB_LOCAL_SIZE(d) WB_PICK(d, WB_LOCAL_0, WB_LOCAL_1, WB_LOCAL_2, 1)
#define WB_OFFSET(d) WB_PICK(d, WB_OFFSET_0, WB_OFFSET_1, WB_OFFSET_2, 0)
#define WB_GROUP_ID(d) (WB_GROUP / WB_PICK(d, 1, WB_GROUPS_0, WB_GROUPS_0 * WB_GROUPS_1, 1) % WB_NUM_GROUPS(d))
#define WB_GLOBAL_ID(d) (WB_GROUP_ID(d) * WB_LOCAL_SIZE(d) + get_local_id(d) + WB_OFFSET(d))
#define WB_GLOBAL_SIZE(d) (WB_NUM_GROUPS(d) * WB_LOCAL_SIZE(d))

size_t wb_num_groups(uint d) { return WB_NUM_GROUPS(d); }
size_t wb_offset(uint d) { return WB_OFFSET(d); }
size_t wb_group_id(uint d) { return WB_GROUP_ID(d); }
size_t wb_global_id(uint d) { return WB_GLOBAL_ID(d); }
size_t wb_global_size(uint d) { return WB_GLOBAL_SIZE(d); }
size_t wb_global_linear_id(void) {
    return ((WB_GLOBAL_ID(2) - WB_OFFSET_2) * WB_GLOBAL_SIZE(1) + WB_GLOBAL_ID(1) - WB_OFFSET_1) * WB_GLOBAL_SIZE(0)
        + WB_GLOBAL_ID(0) - WB_OFFSET_0;
}

// A call is slow to simulate, but only a constant may be evaluated several times.
#define get_num_groups(d) __builtin_choose_expr(__builtin_constant_p(d), WB_NUM_GROUPS(d), wb_num_groups(d))
#define get_global_offset(d) __builtin_choose_expr(__builtin_constant_p(d), WB_OFFSET(d), wb_offset(d))
#define get_group_id(d) __builtin_choose_expr(__builtin_constant_p(d), WB_GROUP_ID(d), wb_group_id(d))
#define get_global_id(d) __builtin_choose_expr(__builtin_constant_p(d), WB_GLOBAL_ID(d), wb_global_id(d))
#define get_global_size(d) __builtin_choose_expr(__builtin_constant_p(d), WB_GLOBAL_SIZE(d), wb_global_size(d))
#define get_global_linear_id() wb_global_linear_id()
