#include "daemon/front/service/array_transfer.h"

static void run_handler(uv_work_t *work) {
    KeptArrayHttpRequestState *transfer = work->data;
    transfer->handler(transfer, &transfer->error);
}

static void on_handled(uv_work_t *work, int status) {
    (void)status;
    KeptArrayHttpRequestState *transfer = work->data;
    service_trim_memory(transfer->service);
    transfer->on_ready(transfer->context);
}

void array_transfer_begin(KeptArrayHttpRequestState *transfer) {
    transfer->work.data = transfer;
    if (uv_queue_work(transfer->service->loop, &transfer->work, run_handler, on_handled) == 0)
        return;
    run_handler(&transfer->work);
    on_handled(&transfer->work, 0);
}
