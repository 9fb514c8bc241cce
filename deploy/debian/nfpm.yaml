# The .deb, as nFPM describes it. tools/release gives the variables.
# /var/lib/weir is no part of it, so that dpkg never removes it. systemd makes it at the first start.
name: weir
version: ${VERSION}
arch: ${ARCH}
section: net
priority: optional
maintainer: The Weir authors
license: Apache-2.0
description: |
  message broker that speaks the Apache Kafka protocol
  Partitioned, replicated logs with consumer groups, transactions and
  compaction, in one static binary.
umask: 0o022
deb:
  predepends: [passwd]
scripts:
  preinstall: deploy/debian/preinst
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
  postremove: deploy/debian/postrm
contents:
  - {src: "${BINARY}", dst: /usr/bin/weir, expand: true, file_info: {mode: 0o755}}
  - {src: deploy/debian/weir.service, dst: /usr/lib/systemd/system/weir.service, file_info: {mode: 0o644}}
  # It may come to hold passwords.
  - {src: deploy/debian/server.properties, dst: /etc/weir/server.properties, type: config, file_info: {mode: 0o640, group: weir}}
  - {src: LICENSE, dst: /usr/share/doc/weir/copyright, file_info: {mode: 0o644}}
  - {src: "*.md", dst: /usr/share/doc/weir/, file_info: {mode: 0o644}}
  - {src: "docs/*", dst: /usr/share/doc/weir/docs/, file_info: {mode: 0o644}}
  - {src: "deploy/monitoring/*.*", dst: /usr/share/doc/weir/deploy/monitoring/, file_info: {mode: 0o644}}
