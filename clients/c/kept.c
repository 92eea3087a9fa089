// Arrays that the server keeps.
#include "base/cleanup.h"
#include "clients/c/transfer.h"

// `value` may be NULL, for no query.
static char *path_of(const char *name, const char *field, const char *value) {
    AUTO_FREE char *safe_name = escaped(name), *safe_value = escaped(value);
    if (!safe_name || !safe_value)
        return NULL;
    return value ? text_format("/v1/arrays/%s?%s=%s", safe_name, field, safe_value)
                 : text_format("/v1/arrays/%s", safe_name);
}

static bool adopt(kiln_client *client, const kiln_array *given, kiln_array *array) {
    const char *mistake = array_adopt(given, array);
    return client &&
           (!mistake || report_fail(&client->report, "invalid_argument", "The array %s.", mistake));
}

bool kiln_put(kiln_client *client, const char *name, const kiln_array *array, const char *dtype) {
    kiln_array own;
    Pieces body;
    if (!adopt(client, array, &own))
        return false;
    AUTO_FREE char *path = path_of(name, "dtype", dtype);
    AUTO_FREE char *head = lay_out_alone(&own, &body);
    // The values may be those of the client's last answer, so that lasts until they are sent.
    CLEANUP(answer_clear) Answer answer = {0};
    return transfer(client,
                    &(Request){"PUT", head ? path : NULL, .body = &body, .answer = &answer});
}

const kiln_array *kiln_get(kiln_client *client, const char *name, const kiln_array *into) {
    Arrays wanted = {0};
    kiln_array own;
    if (!client || (into && !adopt(client, into, &own)))
        return NULL;
    if (into && answer_holds(&client->answer, &own))
        return report_fail(&client->report, "invalid_argument",
                           "The array lies in the client's last answer, which this one replaces."),
               NULL;
    if (into && name)
        arrays_set(&wanted, name, own); // the server refuses a name that is too long
    AUTO_FREE char *path = path_of(name, NULL, NULL);
    Answer *answer = &client->answer;
    return transfer(client, &(Request){"GET", path, .wanted = &wanted, .answer = answer}) &&
                   answer_check_tensors(answer, &client->report)
               ? &answer->arrays.items->array
               : NULL;
}

const char *kiln_get_file(kiln_client *client, const char *name, const char *format, size_t *size) {
    AUTO_FREE char *path = path_of(name, "format", format);
    const char *file = transfer_text(client, "GET", path);
    if (file && size)
        *size = client->answer.size;
    return file;
}

bool kiln_remove(kiln_client *client, const char *name) {
    AUTO_FREE char *path = path_of(name, NULL, NULL);
    return transfer_text(client, "DELETE", path) != NULL;
}
