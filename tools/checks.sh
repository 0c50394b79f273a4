# shellcheck shell=sh
# What the check-* scripts share. They run from the repository's root.

tools=${RBENCH_TOOLS:-/var/tmp/rbench-tools-$(id -u)}
PATH=$tools/kubernetes/bin:$PATH:/usr/sbin:/sbin:$tools/pg18/bin
for bindir in /usr/lib/postgresql/*/bin /usr/pgsql-*/bin; do PATH=$PATH:$bindir; done

die() { printf 'FAILED: %s\n' "$*" >&2; exit 1; }

# same WHAT FOUND EXPECTED
same() {
    [ "$2" = "$3" ] || die "$1: found \"$2\", expected \"$3\""
    printf 'ok: %s\n' "$1"
}

# eventually WHAT COMMAND...: tries for a minute.
eventually() {
    what=$1 tries=300
    shift
    until "$@" >/dev/null 2>&1; do
        tries=$((tries - 1))
        [ $tries -gt 0 ] || die "gave up waiting until $what"
        sleep 0.2
    done
}

as_ordinary_user() {
    if [ "$(id -u)" = 0 ]; then setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; else "$@"; fi
}

# Runs the script again with a network, mounts and processes of its own, which end when it does.
isolate() {
    [ "$(id -u)" = 0 ] || die "making namespaces needs root"
    [ $$ = 1 ] || exec unshare --net --mount-proc --pid --fork --kill-child "$0" "$@"
    ip link set lo up
}

make_scratch() {
    scratch=$(mktemp -d)
    chmod 755 "$scratch"
    trap 'rm -rf "$scratch"' EXIT
    trap 'exit 130' HUP INT TERM
}
