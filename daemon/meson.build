settings_sources = files('front/settings/options.c', 'front/settings/settings_file.c')
front_sources = settings_sources + files(
  'front/drain.c', 'front/main.c', 'front/notify.c',
  'front/arrays/durable.c', 'front/arrays/entries.c', 'front/arrays/file.c', 'front/arrays/state_folder.c',
  'front/arrays/listing.c', 'front/arrays/store.c',
  'front/http/connections.c', 'front/http/exchange.c', 'front/http/listener.c', 'front/http/listening_socket.c',
  'front/http/origins.c', 'front/http/respond.c', 'front/http/server.c', 'front/http/socket_bytes.c',
  'front/http/backpressure.c', 'front/http/upload.c',
  'front/jobs/answer.c', 'front/jobs/encode.c', 'front/jobs/job.c', 'front/jobs/outputs.c',
  'front/jobs/image_answer.c', 'front/jobs/prepare.c', 'front/jobs/request.c', 'front/jobs/results.c',
  'front/routes/arrays.c', 'front/routes/documents.c', 'front/routes/job_control.c', 'front/routes/job_listing.c',
  'front/routes/metrics.c',
  'front/routes/routes.c', 'front/routes/shared_memory.c', 'front/routes/status.c',
  'front/scheduler/dispatch.c', 'front/scheduler/fair_share.c', 'front/scheduler/fleet.c', 'front/scheduler/long_jobs.c',
  'front/scheduler/queue.c',
  'front/scheduler/recovery.c', 'front/scheduler/scheduler.c', 'front/scheduler/telemetry.c',
  'front/scheduler/trimmer.c', 'front/scheduler/worker.c',
  'front/service/array_transfer.c', 'front/service/service.c', 'front/service/sessions.c',
  'front/service/accounts.c', 'front/service/stages.c', 'front/service/work_pool.c',
  'front/settings/credentials.c', 'front/settings/tls.c', 'front/settings/tokens.c',
)
libuv = dependency('libuv', version: '>=1.41')
front_dependencies = [descriptions, libuv, dependency('libmicrohttpd', version: '>=0.9.75'), dependency('gnutls'),
                      dependency('libisal'), dependency('libsystemd')]

kilnd = executable('kilnd', front_sources, build_id, documents, dependencies: front_dependencies, install: true)

custom_target(input: 'kilnd.h2m', output: 'kilnd.8', capture: true,
  command: [help2man, '--no-info', '--section=8', '--include', '@INPUT@', kilnd],
  install: true, install_dir: get_option('mandir') / 'man8')

executable('kiln-cpu', 'worker/cpu_worker.c', 'worker/mappings.c', 'worker/serve.c', build_id,
  dependencies: cpu_kernels, install: true, install_dir: libexec)

subdir('helper/codec')
executable('kiln-codec', 'helper/codec/main.c', dependencies: codecs, install: true, install_dir: libexec)

if has_cuda
  executable('kiln-cuda', 'worker/array_cache.c', 'worker/buffers.c', 'worker/compute_stream.c', 'worker/cuda_worker.c',
    'worker/lane.c', 'worker/mappings.c', 'worker/pins.c', 'worker/pipeline.c', 'worker/serve.c', build_id,
    dependencies: cuda_kernels, install: true, install_dir: libexec,
    build_rpath: cuda_rpath, install_rpath: cuda_rpath)

  embedded_headers = custom_target(input: kernel_headers, output: 'kernel_headers.h',
    command: [embed, 'header', meson.project_source_root(), '@INPUT@'])
  executable('kiln-nvrtc', 'helper/nvrtc.c', embedded_headers,
    dependencies: [protocol, nvrtc], install: true, install_dir: libexec,
    build_rpath: cuda_rpath, install_rpath: cuda_rpath)
endif
