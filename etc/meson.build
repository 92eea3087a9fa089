install_data('alerts.yml', 'haproxy.cfg', install_dir: get_option('datadir') / 'kiln')
install_emptydir(etc / 'credentials', install_mode: 'rwx------')

# install_data would overwrite an administrator's changes to kilnd.conf, so a script installs the
# file only if it is missing.
meson.add_install_script('sh', '-c', '[ -e "$DESTDIR$2" ] || install -D -m 644 "$1" "$DESTDIR$2"', 'sh',
  files('kilnd.conf'), etc / 'kilnd.conf')
