// libkiln's functions that return the server's status and listings as JSON.
#include "clients/c/transfer.h"

static const char *get_object(kiln_client *client, const char *path, const char *member) {
    json_auto_t *object = transfer_json(client, path, member);
    return object ? client->response.text : NULL;
}

const char *kiln_status(kiln_client *client) {
    return get_object(client, "/v1/status", "workers");
}

const char *kiln_list_arrays(kiln_client *client) {
    return get_object(client, "/v1/arrays", "arrays");
}

const char *kiln_list_jobs(kiln_client *client) {
    return get_object(client, "/v1/jobs", "jobs");
}
