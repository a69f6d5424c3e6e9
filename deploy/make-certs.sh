#!/bin/sh
# Make the certificates of one cluster, in a new directory that only you can read.
#
# Scheduler, workers and clients share one certificate: Dask does not tell its holders apart, and
# each of them can run code on all the others.
set -eu
umask 077

DAYS=365

fail() {
    echo "make-certs.sh: $1" >&2
    exit 2
}

case "$#:${1-}" in
    0: | 1:[!-]*) folder=${1:-$(dirname "$0")/certs} ;;
    *) fail "usage: make-certs.sh [DIR]   (by default, certs beside this script)" ;;
esac
[ ! -e "$folder" ] || fail "$folder exists; name a new directory, or remove this one first"
mkdir -p "$(dirname "$folder")"
mkdir "$folder"
folder=$(CDPATH='' cd "$folder" && pwd)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
echo '*' >.gitignore

# Strict verification, the default from Python 3.13, wants the key usage and both identifiers.
cat >openssl.cnf <<END
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:true, pathlen:0
keyUsage = critical, keyCertSign, cRLSign
subjectKeyIdentifier = hash
[member]
basicConstraints = critical, CA:false
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth, clientAuth
subjectAltName = DNS:lsss-dask
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid:always
END

openssl ecparam -genkey -name prime256v1 -noout -out ca.key
openssl req -new -x509 -sha256 -days $DAYS -config openssl.cnf -extensions authority \
    -key ca.key -subj "/CN=lsss-dask authority" -out ca.crt
openssl ecparam -genkey -name prime256v1 -noout -out tls.key
openssl req -new -config openssl.cnf -key tls.key -subj "/CN=lsss-dask" -out tls.csr
openssl x509 -req -sha256 -days $DAYS -extfile openssl.cnf -extensions member \
    -CA ca.crt -CAkey ca.key -set_serial 1 -in tls.csr -out tls.crt
# Without the authority's key, nobody can ever add a certificate to this cluster.
rm ca.key tls.csr openssl.cnf

in_yaml=$(printf '%s' "$folder" | sed "s/'/''/g")
cat >dask.yaml <<END
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: '$in_yaml/ca.crt'
      client: &member
        cert: '$in_yaml/tls.crt'
        key: '$in_yaml/tls.key'
      scheduler: *member
      worker: *member
END

trap - EXIT
in_shell=$(printf '%s' "$folder" | sed "s/'/'\\\\''/g")
echo "These certificates last $DAYS days. To use them:" >&2
echo "export DASK_CONFIG='$in_shell/dask.yaml'"
