units = get_option('prefix') / 'lib/systemd/system'
configure_file(input: 'kilnd.service.in', output: 'kilnd.service', install_dir: units,
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir'), 'LIBEXEC': get_option('prefix') / libexec,
                  'ETC': etc})
install_data('reload-tokens', install_dir: libexec, install_mode: 'rwxr-xr-x')
install_data('kilnd.socket', 'kilnd-devices.service', install_dir: units)
