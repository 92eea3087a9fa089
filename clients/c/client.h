// A client: where its server is, and the connection to it.
#pragma once

#include <curl/curl.h>
#include <stdatomic.h>

#include "clients/c/answer.h"

// libcurl sends a body of up to this size together with the headers, if it is in one piece.
enum { SMALL_BODY = (64 << 10) - 1 };

struct kiln_client {
    CURLM *multi; // which holds the connection
    CURL *curl;
    char *server; // as it was given, for messages
    char *url;    // without a slash at the end
    struct curl_slist *headers, *async_headers;
    const char *mistake; // in its settings, which every request reports
    unsigned retries;
    double timeout;
    atomic_bool is_interrupted;
    int alarm; // an eventfd, which ends a wait
    char curl_error[CURL_ERROR_SIZE];
    char small_body[SMALL_BODY];
    ErrorReport report;
    Answer answer; // to the last request that was no job's
};

// Each is false, with `cancelled`, if kiln_interrupt was called before or meanwhile.
bool client_goes_on(kiln_client *client);
bool client_sleep(kiln_client *client, double seconds);

// Ends sooner when the connection is ready, and then sets `last_heard` to the time.
bool client_wait(kiln_client *client, double seconds, double *last_heard);
