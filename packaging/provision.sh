#!/bin/sh
# Installs the agent on this machine, and starts or restarts it.
#
# DIR holds muster, muster.service, and either server.key, which makes this machine a
# server, or node.key. With DESTDIR set, the files go under it and nothing is started.
set -eu

if [ $# -lt 4 ]; then
  echo "usage: provision.sh DIR NAME ADDRESS SERVER_ADDRESS..." >&2
  exit 2
fi
from=$1 flags="-node $2 -bind $3" root=${DESTDIR:-}
shift 3

key=$from/node.key
if [ -e "$from/server.key" ]; then
  key=$from/server.key flags="$flags -server -bootstrap-expect $#"
fi
for server; do
  flags="$flags -retry-join $server"
done

install -D -m 600 "$key" "$root/etc/muster/muster.key"
install -D -m 755 "$from/muster" "$root/usr/local/bin/muster"
install -D -m 644 "$from/muster.service" "$root/etc/systemd/system/muster.service"
echo "MUSTER_FLAGS=$flags" >"$root/etc/muster/agent.env"

if [ -z "$root" ]; then
  systemctl daemon-reload
  systemctl enable muster
  systemctl restart muster
fi
