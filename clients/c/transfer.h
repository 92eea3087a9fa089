// One request and its response, sent again for as long as the server asks for that.
#pragma once

#include "clients/c/client.h"

typedef struct {
    const char *method;
    const char *path; // with its query; NULL if memory was short
    bool is_async;
    bool must_go_once;    // since a second one would have an effect of its own
    Pieces *body;         // or
    curl_mime *form;      // or neither
    const Arrays *wanted; // where tensors go; with NULL they stay text
    Answer *answer;
} Request;

// False, with the client's report, unless the status is one of success.
bool transfer(kiln_client *client, const Request *request);

// For a request without a body, whose answer is the client's. Returns that, or NULL.
const char *transfer_text(kiln_client *client, const char *method, const char *path);

// The same for a GET of a JSON object with this member.
json_t *transfer_json(kiln_client *client, const char *path, const char *member);

// The pieces must outlast the form.
bool form_add(curl_mime *form, const char *name, Pieces *value);

// Percent-encodes the text, for the caller to free; or NULL.
char *escaped(const char *text);
