#include "kernels/cpu_ops.h"
#include "kernels/sort/cpu/passes.h"

bool sort_on_cpu(const GraphOpInvocation *call, Error *error) {
    (void)error;
    SortPassWithBuffers sort = sort_operands(call);
    if (!sort.pass.lines)
        return true;
    if (sort.pass.kind == SORT_PASS_GROUP_EXTREMES)
        sort_find_group_extremes(&sort, call);
    else if (sort.pass.kind == SORT_PASS_SELECT)
        sort_select(&sort, call);
    else if (sort.pass.length <= MAX_SHORT_LINE)
        sort_order_short_lines(&sort, call);
    else
        sort_order_long_lines(&sort, call);
    return true;
}
