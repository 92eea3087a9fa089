#include "daemon/front/jobs/request.h"

static bool find_kept(const void *arrays, StringView name, SharedMemoryLease *lease, Array *array,
                      Error *error) {
    return store_find(*(const PerCallerArrayNamespace *)arrays, name, false, lease, array, error);
}

void start_fields(RequestFieldValues *fields, SharedMemoryLease *lease,
                  PerCallerArrayNamespace *arrays) {
    fields_start(fields, lease);
    fields->finder = (KeptArrayLookupCallback){find_kept, arrays};
}

bool read_query(const JobHttpRequestView *request, RequestFieldValues *fields, Error *error) {
    for (size_t i = 0; i < request->query_count; i++)
        if (!fields_read_query(fields, request->query[i].name, request->query[i].value, error))
            return false;
    return true;
}

const FileFormat *requested_format(const JobHttpRequestView *request, RequestFieldValues *fields) {
    const RequestFieldValue *asked = fields_use(fields, "format");
    return asked->given ? formats[asked->choice] : format_accepted(request->accept);
}

const FileFormat *choose_format(const JobHttpRequestView *request, RequestFieldValues *fields) {
    const FileFormat *format = requested_format(request, fields);
    for (const RequestFieldValue *value = fields->values;
         !format && value < fields->values + fields->count; value++)
        if (value->field->type == FIELD_ARRAY && !value->field->applies)
            format = value->format;
    for (size_t i = 0; !format && i < fields->inputs.count; i++)
        format = fields->inputs.items[i].value.format;
    return format ? format : &json_format;
}
