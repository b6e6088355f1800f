#!/bin/bash
# Installs those of the named Debian packages that are missing, and lets none of them start a daemon.
#
#   packages.sh PACKAGE...
#
# Testbeds start side by side, and `apt-get update` does not wait for its lock, so callers take turns.
set -euo pipefail

missing() {
    local p
    for p; do
        [[ $(dpkg-query -W -f='${db:Status-Status}' "$p" 2>/dev/null) == installed ]] || echo "$p"
    done
}

[[ -n $(missing "$@") ]] || exit 0
exec 8>/var/lib/dpkg/cluster-tui-testbeds.lock
flock 8
mapfile -t packages < <(missing "$@")
((${#packages[@]})) || exit 0

policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
    trap 'rm -f $policy' EXIT
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod 755 $policy
fi

apt() {
    DEBIAN_FRONTEND=noninteractive PATH=$PATH:/usr/sbin:/sbin apt-get -qq -o DPkg::Lock::Timeout=600 \
        -o Acquire::Retries=3 -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-unsafe-io "$@" </dev/null >&2 8>&-
}
install() { apt install -y --no-install-recommends "${packages[@]}"; }

# The lists may be absent or out of date. An update that fails for another source does no harm.
install || { apt update || true; install; }
