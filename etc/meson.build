install_data('alerts.yml', 'haproxy.cfg', install_dir: get_option('datadir') / 'kiln')
install_emptydir(etc / 'credentials', install_mode: 'rwx------')

# install_data would write over an administrator's changes.
meson.add_install_script('sh', '-c', '[ -e "$DESTDIR$2" ] || install -D -m 644 "$1" "$DESTDIR$2"', 'sh',
  files('kilnd.conf'), etc / 'kilnd.conf')
