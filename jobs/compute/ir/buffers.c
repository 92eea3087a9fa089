// Decides when two arrays may lie in one buffer, which saves copying the first into the second.
//
// An array may take over a buffer if no path leads from there to a read of an array that already
// lies in it. A variable reserves its buffer ahead of time, and the arrays that lie there meanwhile
// must be finished with by the time that the variable has its value.
#include "base/size.h"
#include "jobs/compute/ir/schedule.h"

// A search that takes more steps gives up, which costs a copy.
enum { MAX_SEARCH_STEPS = 2000 };

// The position of the last read of the value that an array has at `position`, or will have.
static int last_read(const ArrayExpr *array, int position) {
    const ArrayNodeSchedulingInfo *own = array->schedule;
    return is_carried_at(array, position) ? own->last_use_in_loop
                                          : MAX(own->last_use, own->last_use_in_loop);
}

// Whether a path that begins with the statement `first` may read the array.
static bool may_be_read_from(const ArrayIrStatement *first, const ArrayExpr *array) {
    const ArrayLiveRange *span = array->schedule->reads;
    int end = last_read(array, first->position), read_until = 0, steps = 0;
    bool is_reached = true;
    for (const ArrayIrStatement *at = first; at && at->position <= end; at = at->next, steps++) {
        for (; span && span->from <= at->position; span = span->next, steps++)
            read_until = MAX(read_until, span->to);
        is_reached |= at->kind == STATEMENT_LABEL && at->label->reached_from == first;
        if (steps > MAX_SEARCH_STEPS || (is_reached && at->position <= read_until))
            return true;
        if (is_reached && (at->kind == STATEMENT_JUMP || at->kind == STATEMENT_JUMP_UNLESS))
            at->label->reached_from = first;
        is_reached &= at->kind != STATEMENT_JUMP;
    }
    return false;
}

static void drop_finished_occupants(PlannedBufferWithOccupants *buffer, int position) {
    for (const ArrayExpr **link = &buffer->occupants; *link;) {
        ArrayNodeSchedulingInfo *occupant = (*link)->schedule;
        if (MAX(occupant->set_at, last_read(*link, 0)) < position)
            *link = occupant->next_occupant;
        else
            link = &occupant->next_occupant;
    }
}

// Whether the first array is finished with by the time that the second has its value.
static bool ends_before(const ArrayExpr *first, const ArrayExpr *second) {
    int set_at = second->schedule->set_at;
    return first->schedule->set_at <= set_at && last_read(first, set_at) <= set_at;
}

bool buffer_can_take(PlannedBufferWithOccupants *buffer, const ArrayExpr *array,
                     const ArrayIrStatement *statement, bool may_read_buffer) {
    drop_finished_occupants(buffer, statement->position);
    const ArrayIrStatement *first = may_read_buffer ? statement->next : statement;
    for (const ArrayExpr *other = buffer->occupants; other;
         other = other->schedule->next_occupant) {
        bool is_reservation = other->schedule->set_at >= statement->position;
        if (is_reservation ? !ends_before(array, other) : may_be_read_from(first, other))
            return false;
    }
    return true;
}

Tensor buffer_occupy(ArrayIrBuilder *ir, PlannedBufferWithOccupants *buffer,
                     const ArrayExpr *array) {
    if (!buffer) {
        buffer = NEW(ir->workspace, PlannedBufferWithOccupants, 1);
        buffer->tensor = builder_add_temporary(ir->graph, array->dtype, array->shape);
    }
    ArrayNodeSchedulingInfo *own = array->schedule;
    own->buffer = buffer;
    own->tensor = buffer->tensor;
    own->next_occupant = buffer->occupants;
    buffer->occupants = array;
    return own->tensor;
}

static bool can_reserve(const PlannedBufferWithOccupants *buffer, const ArrayExpr *variable) {
    for (const ArrayExpr *other = buffer->occupants; other; other = other->schedule->next_occupant)
        if (!ends_before(other, variable) && !ends_before(variable, other))
            return false;
    return true;
}

// The buffer that an array lies in, or that it will lie in if updates and moves need no copy.
static PlannedBufferWithOccupants *likely_buffer(const ArrayExpr *array) {
    for (int steps = 0; !array->schedule->buffer && steps < MAX_SEARCH_STEPS; steps++) {
        if (array->kind == EXPR_UPDATE)
            array = array->operands[UPDATED_ARRAY];
        else if (array->schedule->sources)
            array = array->schedule->sources->value;
        else
            break;
    }
    return array->schedule->buffer;
}

// A buffer that one of a variable's values lies in, and that the variable can keep; or NULL.
static PlannedBufferWithOccupants *buffer_to_keep(const ArrayExpr *variable,
                                                  const ArrayIrStatement *now) {
    const ArrayIrAssignment *source = variable->schedule->sources;
    if (variable->carried_by) {
        bool is_entering = now->position == variable->schedule->set_at;
        PlannedBufferWithOccupants *buffer = is_entering ? source->value->schedule->buffer : NULL;
        return buffer && buffer_can_take(buffer, variable, now, true) ? buffer : NULL;
    }
    for (; source; source = source->next_source) {
        PlannedBufferWithOccupants *buffer = likely_buffer(source->value);
        if (buffer && can_reserve(buffer, variable))
            return buffer;
    }
    return NULL;
}

PlannedBufferWithOccupants *buffer_of_variable(ArrayIrBuilder *ir, const ArrayExpr *variable,
                                               const ArrayIrStatement *now) {
    if (!variable->schedule->buffer)
        buffer_occupy(ir, buffer_to_keep(variable, now), variable);
    return variable->schedule->buffer;
}
