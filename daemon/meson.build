settings_sources = files('front/options.c', 'front/settings_file.c')
front_sources = settings_sources + files(
  'front/answer.c', 'front/arrays.c', 'front/control.c', 'front/documents.c', 'front/exchange.c', 'front/records.c', 'front/credentials.c', 'front/drain.c', 'front/metrics.c', 'front/notify.c',
  'front/fleet.c', 'front/http.c', 'front/job.c', 'front/listen.c', 'front/main.c', 'front/origins.c',
  'front/pace.c', 'front/pages.c', 'front/prepare.c', 'front/recovery.c', 'front/request.c',
  'front/respond.c', 'front/results.c', 'front/routes.c', 'front/scheduler.c', 'front/socket_bytes.c',
  'front/stages.c', 'front/store.c', 'front/tls.c', 'front/tokens.c', 'front/turns.c', 'front/upload.c',
  'front/worker.c',
)
libuv = dependency('libuv', version: '>=1.41')
front_dependencies = [descriptions, libuv, dependency('libmicrohttpd', version: '>=0.9.75'), dependency('gnutls'),
                      dependency('libsystemd')]

kilnd = executable('kilnd', front_sources, documents, dependencies: front_dependencies, install: true)

custom_target(input: 'kilnd.h2m', output: 'kilnd.8', capture: true,
  command: [help2man, '--no-info', '--section=8', '--include', '@INPUT@', kilnd],
  install: true, install_dir: get_option('mandir') / 'man8')

executable('kiln-cpu', 'worker/cpu_worker.c', 'worker/serve.c',
  dependencies: cpu_kernels, install: true, install_dir: libexec)

codec_sources = files('helper/codec/jpeg.c', 'helper/codec/main.c', 'helper/codec/picture.c', 'helper/codec/png.c',
                      'helper/codec/tiff.c')
executable('kiln-codec', codec_sources, install: true, install_dir: libexec,
  dependencies: [protocol, dependency('spng'), dependency('libturbojpeg'), dependency('libtiff-4'), dependency('libexif')])

if has_cuda
  executable('kiln-cuda', 'worker/buffers.c', 'worker/cache.c', 'worker/cuda_worker.c', 'worker/gpu_turns.c',
    'worker/lane.c', 'worker/pins.c', 'worker/serve.c',
    dependencies: cuda_kernels, install: true, install_dir: libexec,
    build_rpath: cuda_rpath, install_rpath: cuda_rpath)

  embedded_headers = custom_target(input: kernel_headers, output: 'kernel_headers.h',
    command: [embed, 'header', meson.project_source_root(), '@INPUT@'])
  executable('kiln-nvrtc', 'helper/nvrtc.c', embedded_headers,
    dependencies: [protocol, nvrtc], install: true, install_dir: libexec,
    build_rpath: cuda_rpath, install_rpath: cuda_rpath)
endif
