#!/bin/bash
# Runs a command in another Debian release, for that release's schedulers. Needs root on Debian 12.
#
#   debian.sh SUITE COMMAND...       such as:  debian.sh trixie tests/testbeds/slurm.sh up
#
# trixie (13) has Slurm 24.11, on which slurm.sh is tested. Its OAR 2.6 has not been tried.
#
# The first call builds the root from this machine's Debian mirror. The command keeps its environment, and
# shares the network, the processes, /tmp and this project's folder with this machine. Users, /home and
# packages are the root's own, so build Python environments inside it.
#
#   DEBIAN_ROOTS    where the roots are kept (default /var/tmp/cluster-tui-debian)
set -euo pipefail

suite=${1:?usage: debian.sh SUITE COMMAND...}
shift
root=${DEBIAN_ROOTS:-/var/tmp/cluster-tui-debian}/$suite
project=$(readlink -f "${0%/*}/../..")
export PATH=/usr/sbin:/usr/bin

# Under the lock of packages.sh, as the lists may have to be updated.
ask_apt() {
    flock 7
    mkdir -p "$root/root"
    cd "$root/root"
    apt-get -qq download libmariadb3 || { apt-get -qq update || true; apt-get -qq download libmariadb3; }
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
} 7>/var/lib/dpkg/cluster-tui-testbeds.lock

build() {
    local file mirror
    "$project/tests/testbeds/packages.sh" debootstrap
    rm -rf --one-file-system "$root" # what an interrupted build left
    ask_apt
    unshare --mount debootstrap --variant=minbase --include=ca-certificates "$suite" "$root" "$mirror"
    for file in /etc/hosts /etc/resolv.conf /etc/pip.conf /etc/ssl/certs/ca-certificates.crt; do
        [[ ! -e $file ]] || install -D -m 644 "$file" "$root$file"
    done
    # apt gets there as it does here.
    apt-config dump | sed -n '/^Acquire::\(https\?\|Check-\)/p' >"$root/etc/apt/apt.conf.d/90host"
    # With the client library of MariaDB 11.8.9, slurmdbd's first query fails (error 5027). Debian 12's works.
    dpkg -x libmariadb3_*.deb mariadb
    cp mariadb/usr/lib/*/libmariadb.so.3 "$root/usr/local/lib/"
    chroot "$root" ldconfig
    touch "$root/.ready"
}

if [[ ! -e $root/.ready ]]; then
    (
        umask 022
        mkdir -p "${root%/*}"
        exec 8>"$root.lock"
        flock 8
        [[ ! -e $root/.ready ]] || exit 0
        exec 3>&2 >"$root.log" 2>&1
        trap '[[ -e $root/.ready ]] || tail "$root.log" >&3' EXIT
        build
    )
fi

# The mounts live in a namespace of their own, so deleting a root never reaches this machine's files.
exec unshare --mount bash -euc '
    root=$1 project=$2; shift 2
    mount --bind "$root" "$root"
    for path in /proc /sys /dev /tmp "$project"; do
        mount --rbind --mkdir "$path" "$root$path"
    done
    [[ -d $root$PWD ]] || cd /
    exec chroot "$root" env --chdir="$PWD" "$@"' bash "$root" "$project" "$@"
