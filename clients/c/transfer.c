#include "clients/c/transfer.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/size.h"
#include "protocol/formats/safetensors.h"

typedef struct {
    kiln_client *client;
    const Request *request;
    int sendings; // in this attempt
} Transfer;

static size_t read_pieces(char *out, size_t one, size_t room, void *pieces) {
    (void)one;
    size_t size = 0;
    for (Text next; (next = pieces_next(pieces, room - size)).size; size += next.size)
        memcpy(out + size, next.data, next.size);
    return size;
}

// libcurl goes back to the start if a kept connection turns out to be closed.
static int rewind_pieces(void *data, curl_off_t offset, int origin) {
    Pieces *pieces = data;
    pieces->piece = pieces->offset = 0;
    return offset || origin != SEEK_SET ? CURL_SEEKFUNC_FAIL : CURL_SEEKFUNC_OK;
}

bool form_add(curl_mime *form, const char *name, Pieces *value) {
    curl_mimepart *part = curl_mime_addpart(form);
    return part && !curl_mime_name(part, name) &&
           !curl_mime_data_cb(part, (curl_off_t)pieces_size(value), read_pieces, rewind_pieces,
                              NULL, value);
}

char *escaped(const char *text) {
    char *curls = curl_easy_escape(NULL, text ? text : "", 0);
    char *copy = curls ? strdup(curls) : NULL;
    curl_free(curls);
    return copy;
}

static long status_of(CURL *curl) {
    long status = 0;
    (void)curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool brings_tensors(const Transfer *transfer) {
    const char *type = NULL;
    (void)curl_easy_getinfo(transfer->client->curl, CURLINFO_CONTENT_TYPE, &type);
    return transfer->request->wanted && type && !strcmp(type, SAFETENSORS_TYPE);
}

static size_t write_answer(char *data, size_t one, size_t size, void *context) {
    (void)one;
    const Transfer *transfer = context;
    const Request *request = transfer->request;
    ErrorReport *report = &transfer->client->report;
    Text part = {data, size};
    bool is_taken = brings_tensors(transfer)
                        ? answer_take_tensors(request->answer, part, request->wanted, report)
                        : answer_take_text(request->answer, part, report);
    return is_taken ? size : 0;
}

// libcurl sends a request again if a kept connection closes without a word.
static int before_sending(void *context, char *peer, char *own, int peer_port, int own_port) {
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    Transfer *transfer = context;
    return transfer->sendings++ && transfer->request->must_go_once ? CURL_PREREQFUNC_ABORT
                                                                   : CURL_PREREQFUNC_OK;
}

static bool set_body(Transfer *transfer) {
    CURL *curl = transfer->client->curl;
    Pieces *body = transfer->request->body;
    if (transfer->request->form)
        return !curl_easy_setopt(curl, CURLOPT_MIMEPOST, transfer->request->form);
    if (!body)
        return !curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    size_t size = pieces_size(body);
    rewind_pieces(body, 0, SEEK_SET);
    if (size <= SMALL_BODY)
        read_pieces(transfer->client->small_body, 1, size, body);
    return !curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size) &&
           !curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                             size <= SMALL_BODY ? transfer->client->small_body : NULL) &&
           !curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_pieces) &&
           !curl_easy_setopt(curl, CURLOPT_READDATA, body) &&
           !curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_pieces) &&
           !curl_easy_setopt(curl, CURLOPT_SEEKDATA, body);
}

static bool set_request(Transfer *transfer) {
    const kiln_client *client = transfer->client;
    const Request *request = transfer->request;
    CURL *curl = client->curl;
    AUTO_FREE char *url = request->path ? text_format("%s%s", client->url, request->path) : NULL;
    return url && !curl_easy_setopt(curl, CURLOPT_URL, url) && set_body(transfer) &&
           !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPHEADER,
                             request->is_async ? client->async_headers : client->headers) &&
           !curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, before_sending) &&
           !curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, write_answer) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
}

// Taking out a handle that has not finished closes its connection, which cancels its job.
static CURLcode perform(kiln_client *client) {
    int running = 1;
    bool goes_on = !curl_multi_add_handle(client->multi, client->curl);
    double last_heard = clock_seconds();
    while (goes_on && !curl_multi_perform(client->multi, &running) && running) {
        double patience = client->timeout ? last_heard + client->timeout - clock_seconds() : 1;
        goes_on =
            patience > 0
                ? client_wait(client, patience, &last_heard)
                : report_fail(&client->report, "timeout",
                              "The server at %s did not answer in time: it was silent for %g s.",
                              client->server, client->timeout);
    }
    const CURLMsg *end = curl_multi_info_read(client->multi, &(int){0});
    CURLcode result = end ? end->data.result : CURLE_OUT_OF_MEMORY;
    (void)curl_multi_remove_handle(client->multi, client->curl);
    return result;
}

static bool explain(const Transfer *transfer, CURLcode result) {
    kiln_client *client = transfer->client;
    ErrorReport *report = &client->report;
    long number = 0;
    (void)curl_easy_getinfo(client->curl, CURLINFO_OS_ERRNO, &number);
    const char *cause = result == CURLE_COULDNT_CONNECT && number ? strerrordesc_np((int)number)
                        : *client->curl_error                     ? client->curl_error
                                                                  : curl_easy_strerror(result);
    if (*report->error.code) // it has been said why
        return false;
    if (result == CURLE_OUT_OF_MEMORY)
        return report_no_memory(report);
    if (transfer->sendings)
        return report_fail(
            report, "connection_lost", "The server at %s went away before it had answered (%s).",
            client->server,
            result == CURLE_ABORTED_BY_CALLBACK ? "it closed the connection" : cause);
    if (result == CURLE_URL_MALFORMAT || result == CURLE_UNSUPPORTED_PROTOCOL)
        return report_fail(
            report, "invalid_argument",
            "A server is http://HOST:PORT, https://HOST:PORT or unix:PATH, not `%s`.",
            client->server);
    return report_fail(report, "unreachable", "No server answers at %s (%s).%s", client->server,
                       cause, result == CURLE_SSL_CONNECT_ERROR ? " Does it speak https?" : "");
}

static bool attempt(Transfer *transfer) {
    kiln_client *client = transfer->client;
    Answer *answer = transfer->request->answer;
    report_clear(&client->report);
    if (client->mistake)
        return report_fail(&client->report, "invalid_argument", "%s", client->mistake);
    if (!set_request(transfer))
        return report_no_memory(&client->report);
    answer_clear(answer);
    transfer->sendings = 0;
    CURLcode result = perform(client);
    if (result != CURLE_OK)
        return explain(transfer, result);
    if (status_of(client->curl) / 100 != 2)
        return report_from_server(&client->report, status_of(client->curl), answer_text(answer));
    return !brings_tensors(transfer) || answer_check_tensors(answer, &client->report);
}

static bool wait_as_asked(kiln_client *client) {
    curl_off_t seconds = 0;
    (void)curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds);
    return client_sleep(client, (double)MAX(seconds, 1));
}

// Asking again for the result of a job that has failed would only bring the same.
static bool is_worth_repeating(const Request *request, const kiln_error *error) {
    return error->retryable && !(*error->job && !strcmp(request->method, "GET"));
}

bool transfer(kiln_client *client, const Request *request) {
    Transfer transfer = {client, request};
    if (!client || !client_goes_on(client))
        return false;
    for (unsigned retries = 0; !attempt(&transfer); retries++) {
        if (!is_worth_repeating(request, &client->report.error) || retries == client->retries ||
            !wait_as_asked(client)) {
            answer_clear(request->answer);
            return false;
        }
    }
    return true;
}

const char *transfer_text(kiln_client *client, const char *method, const char *path) {
    return client && transfer(client, &(Request){method, path, .answer = &client->answer})
               ? answer_text(&client->answer).data
               : NULL;
}

json_t *transfer_json(kiln_client *client, const char *path, const char *member) {
    return transfer_text(client, "GET", path)
               ? answer_json(&client->answer, member, &client->report)
               : NULL;
}
