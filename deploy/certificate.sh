#!/bin/sh
# Issue FOLDER/NAME.crt and NAME.key from the authority in FOLDER, which is made on first use.
# With HOSTs (names or addresses) the certificate is a server's; with none, account NAME's.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 FOLDER NAME [HOST...]" >&2; exit 2; }
folder=$1 name=$2
shift 2
case $name in
    '' | */* | *+* | *\#* | *\\*) echo "$name: a name cannot hold /, +, # or \\" >&2; exit 2 ;;
esac
umask 077
mkdir -p "$folder"
cd "$folder"
if [ "$name" = ca ] || [ -e "$name.key" ]; then
    echo "$name is taken in $folder; choose another name, or move its files aside to renew it" >&2
    exit 1
fi

issue() {
    file=./$1 subject=$2 days=$3
    shift 3
    said=$(openssl req -x509 -config /dev/null -newkey rsa:3072 -noenc -utf8 -days "$days" \
        -subj "/CN=$subject" -keyout "$file.key" -out "$file.crt" "$@" 2>&1) ||
        { rm -f "$file.key"; echo "$said" >&2; exit 1; }
    chmod 644 "$file.crt"
}

[ -e ca.crt ] || issue ca "streamnb authority $(openssl rand -hex 4)" 7300 \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign,cRLSign

hosts=
for host; do
    case $host in
        *:*) kind=IP ;;
        *[!0-9.]*) kind=DNS ;;
        *) kind=IP ;;
    esac
    hosts=$hosts${hosts:+,}$kind:$host
done
if [ -n "$hosts" ]; then
    set -- -addext extendedKeyUsage=serverAuth -addext "subjectAltName=$hosts"
else
    set -- -addext extendedKeyUsage=clientAuth
fi
issue "$name" "$name" 3650 -CA ca.crt -CAkey ca.key -addext basicConstraints=critical,CA:FALSE \
    -addext keyUsage=critical,digitalSignature,keyEncipherment "$@"
echo "$folder/$name.crt: $(openssl x509 -in "./$name.crt" -noout -enddate)"
