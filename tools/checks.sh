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

# After isolate: the hosts $net.11 to 13, on a bridge that nothing else can reach. We are $net.1.
make_hosts() {
    net=10.77.0
    mount -t tmpfs none /run
    ip link add hub type bridge
    ip address add $net.1/24 dev hub
    ip link set hub up
    for host in 11 12 13; do
        ip netns add $net.$host
        ip link add port$host type veth peer name eth0 netns $net.$host
        ip link set port$host master hub up
        ip -n $net.$host address add $net.$host/24 dev eth0
        ip -n $net.$host link set eth0 up
        ip -n $net.$host link set lo up
    done
}

# After make_hosts, in $scratch: PostgreSQL, as $database.
start_server() {
    install -d -o 65534 data
    as_ordinary_user initdb --no-sync --auth=trust -U postgres data >/dev/null
    echo "host all all $net.0/24 trust" >>data/pg_hba.conf
    as_ordinary_user pg_ctl -s -w -D data -l data/log -o "-h $net.1 -k '' -c fsync=off" start
    trap 'as_ordinary_user pg_ctl -s -w -D data -m immediate stop; rm -rf "$scratch"' EXIT
    database="host=$net.1 port=5432 user=postgres dbname=postgres"
}

sql() { psql -XAtq "$database" -c "$1"; }
