// Who may call: the names and tokens of --tokens.
#pragma once

#include "daemon/front/settings/options.h"

// A name, with its own arrays, jobs and turns. Without tokens all callers are one.
typedef struct Caller {
    SLIST_ENTRY(Caller) next;
    char name[64];
    uint64_t last_task_ids[1 + MAX_GPUS]; // the scheduler's, for each worker
} Caller;

typedef struct {
    struct Token *items; // NULL without --tokens
    size_t count;
    Caller anyone;
    SLIST_HEAD(, Caller) callers; // every name there has been, since its arrays and jobs may remain
} TokenTable;

// Replaces all tokens, or none. They are all zeros before the first call. No error quotes a token.
bool tokens_read(TokenTable *tokens, const Options *options, Error *error);
void tokens_release(TokenTable *tokens);

// From an Authorization header; or NULL. The time that it takes says nothing of any token.
Caller *tokens_identify(TokenTable *tokens, Text authorization, Error *error);
