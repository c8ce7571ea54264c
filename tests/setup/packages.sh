#!/bin/sh
# packages.sh check GROUP...    says which packages of packages.txt are missing
# packages.sh install GROUP...  installs them with apt, or says how to install them
set -eu

action=$1
shift
groups=" $* "

# CC and CPPFLAGS hold several words.
preprocess() {
    printf '#define PCRE2_CODE_UNIT_WIDTH 8\n#include <%s>\n' "$1" | ${CC:-cc} ${CPPFLAGS:-} -E -xc -
}
has_compiler() { preprocess stdio.h; }
# The shell that comes with macOS cannot load extensions.
has_shell() { sqlite3 :memory: '.help load' | grep '^\.load'; }
has_fuzzer() { test -e "$(clang -print-file-name="libclang_rt.fuzzer-$(uname -m).a")"; }
has_authorities() { [ -s /etc/ssl/certs/ca-certificates.crt ] || [ -s /etc/ssl/cert.pem ] || [ -d /etc/pki/tls ]; }
has_python() { python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))'; }

present() {
    case $1 in
    *.h) preprocess "$1" ;;
    has_*) "$1" ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1 </dev/null
}

# Sets a list of packages for each package manager, and succeeds if they are not empty.
find_missing() {
    apt='' dnf='' brew=''
    while read -r group sign for_apt for_dnf for_brew; do
        case $groups in *" $group "*) ;; *) continue ;; esac
        present "$sign" && continue
        apt="$apt $(echo "$for_apt" | tr , ' ')"
        [ "$for_dnf" = - ] || dnf="$dnf $for_dnf"
        [ "$for_brew" = - ] || brew="$brew $for_brew"
    done <"$(dirname "$0")/packages.txt"
    [ -n "$apt" ]
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

can_install() {
    present apt-get && { [ "$(id -u)" = 0 ] || present sudo; }
}

find_missing || exit 0

if [ "$action" = install ] && can_install; then
    echo "Installing$apt"
    # One broken source fails the update, though the others may well have what we need.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $apt ||
        true
    find_missing || exit 0
fi

cat >&2 <<MESSAGE
Some system packages are missing. Install them with one of:

    sudo apt-get install$apt
    sudo dnf install$dnf
    brew install$brew

MESSAGE
[ "$action" = install ] || echo 'With apt, `make setup` does this for you.' >&2
exit 1
