units = get_option('prefix') / 'lib/systemd/system'
configure_file(input: 'kilnd.service.in', output: 'kilnd.service', install_dir: units,
  configuration: {'BINDIR': get_option('prefix') / get_option('bindir'), 'ETC': etc})
install_data('kilnd.socket', 'kilnd-devices.service', install_dir: units)
