#!/bin/sh
# Puts our libraries and a sqlite3 shell for another platform in PREFIX/{include,lib,bin}, from the
# Debian release that this machine runs. It needs no root and changes nothing outside PREFIX.
#
#   libraries.sh unpack PREFIX ARCHITECTURE   from that architecture's binary packages
#   libraries.sh compile PREFIX [SHELL]       from source packages, with $CC and $AR
set -eu

action=$1
mkdir -p "$2"
prefix=$(cd "$2" && pwd)
work=$prefix/work
rm -rf "$work"
mkdir -p "$work/sources" "$work/lists/partial" "$prefix/include" "$prefix/lib" "$prefix/bin"
cd "$work"

# With package lists of its own.
private_apt() {
    apt-get -qq -o Dir::State::lists="$work/lists" -o Dir::Cache="$work" \
        -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts="$work/sources" \
        -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "$@"
}

# The system's own sources, as both binary and source archives.
fetch_lists() {
    architecture=$1
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list \
        /etc/apt/sources.list.d/*.sources; do
        [ -f "$file" ] || continue
        sed 's/^Types:.*/Types: deb deb-src/; /^deb-src /d; /^deb /{p;s/^deb/deb-src/;}' "$file" \
            >"sources/$(basename "$file")"
    done
    # One broken source fails the update, though the others may well have what we need.
    private_apt update || true
}

unpack_binaries() {
    private_apt download "$@"
    for package in *.deb; do dpkg-deb --extract "$package" root; done
    cp -R root/usr/include/. "$prefix/include"
}

unpack() {
    fetch_lists "$1"
    unpack_binaries libjansson-dev libpcre2-dev libutf8proc-dev libdeflate-dev libstb-dev \
        libsqlite3-dev sqlite3 libsqlite3-0 libreadline8 libtinfo6 zlib1g
    find root -path '*/lib/*-linux-*/lib*' ! -name '*.pc' -exec cp -P {} "$prefix/lib" ';'
    cp root/usr/bin/sqlite3 "$prefix/bin"
}

# library NAME FLAGS SOURCE...
library() {
    name=$1 flags=$2
    shift 2
    for source; do $CC -O2 -w -I"$prefix/include" $flags -c "$source" -o "$source.o"; done
    rm -f "$prefix/lib/lib$name.a"
    $AR qcs "$prefix/lib/lib$name.a" $(printf '%s.o ' "$@")
}

compile_jansson() (
    cd jansson-*/src
    sed 's/@json_inline@/inline/; s/@json_have_[a-z_]*@/1/' jansson_config.h.in >jansson_config.h
    : >jansson_private_config.h
    cp jansson.h jansson_config.h "$prefix/include"
    library jansson '-DHAVE_STDINT_H -DHAVE_UNISTD_H -DHAVE_FCNTL_H -DHAVE_ATOMIC_BUILTINS
        -DUSE_URANDOM -DUSE_WINDOWS_CRYPTOAPI' ./*.c
)

# As its NON-AUTOTOOLS-BUILD describes. Some of the sources are programs, or parts of others.
compile_pcre2() (
    cd pcre2-*/src
    cp config.h.generic config.h
    cp pcre2_chartables.c.dist pcre2_chartables.c
    cp pcre2.h.generic "$prefix/include/pcre2.h"
    library pcre2-8 '-DHAVE_CONFIG_H -DHAVE_MEMMOVE -DPCRE2_CODE_UNIT_WIDTH=8 -DPCRE2_STATIC
        -DSUPPORT_UNICODE -DSUPPORT_JIT' \
        $(ls pcre2_*.c | grep -Ev 'dftables|fuzz|jit_(match|misc|test)|printint|ucptables')
)

compile_utf8proc() (
    cd utf8proc-*/
    cp utf8proc.h "$prefix/include"
    library utf8proc -DUTF8PROC_STATIC utf8proc.c
)

compile_libdeflate() (
    cd libdeflate-*/
    cp libdeflate.h "$prefix/include"
    library deflate -I. lib/crc32.c lib/*/cpu_features.c
)

compile_shell() (
    private_apt source sqlite3 >/dev/null
    cd sqlite3-*/
    MAKEFLAGS= make -f Makefile.linux-gcc TOP=. sqlite3.c shell.c >/dev/null
    $CC -w shell.c sqlite3.c -o "$prefix/bin/$1"
)

compile() {
    fetch_lists "$(dpkg --print-architecture)"
    unpack_binaries libstb-dev libsqlite3-dev
    private_apt source jansson pcre2 utf8proc libdeflate >/dev/null
    for name in jansson pcre2 utf8proc libdeflate; do "compile_$name"; done
    [ -z "$1" ] || compile_shell "$1"
}

"$action" "${3:-}"
rm -rf "$work"
