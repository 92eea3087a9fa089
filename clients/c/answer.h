// The body of a response as it comes in: text, or tensors that go where the caller wants them.
#pragma once

#include "clients/c/arrays.h"

typedef struct {
    char *text; // with a NUL after it; of tensors, only their header
    size_t size, room;
    Arrays arrays;
    void *owned[MAX_ARRAYS]; // the values of those that the caller had no array for
    Pieces values;
} Answer;

// Leaves it empty. It may be all zeros before.
void answer_clear(Answer *answer);

static inline Text answer_text(const Answer *answer) {
    return (Text){answer->text ? answer->text : "", answer->size};
}

// Whether the array points into memory that clearing the answer would free.
bool answer_holds(const Answer *answer, const kiln_array *array);

// Each takes the next part of the body.
bool answer_take_text(Answer *answer, Text part, ErrorReport *report);
bool answer_take_tensors(Answer *answer, Text part, const Arrays *wanted, ErrorReport *report);

// Once the body has ended: whether all the values came.
bool answer_check_tensors(Answer *answer, ErrorReport *report);

// NULL unless it is an object with this member.
json_t *answer_json(const Answer *answer, const char *member, ErrorReport *report);
