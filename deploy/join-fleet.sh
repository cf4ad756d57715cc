#!/bin/sh
# Link the site in FOLDER, made by new-site.sh, to the hub at HOST, with a certificate from the
# fleet's authority in AUTHORITY.
set -eu
[ $# -eq 3 ] || { echo "usage: $0 FOLDER AUTHORITY HOST" >&2; exit 2; }
deploy=$(dirname "$0") folder=$1 authority=$2 hub=$3
case $hub in
    '' | *[!A-Za-z0-9.-]*) echo "$hub: write HOST as a name or an IPv4 address" >&2; exit 2 ;;
esac
[ -e "$authority/ca.crt" ] || { echo "$authority: no authority; issue the hub's certificate first" >&2; exit 1; }
[ ! -e "$folder/mosquitto/conf.d/bridge.conf" ] || { echo "$folder has joined already" >&2; exit 1; }
site=$(sed -n 's/.*{site: "\(.*\)"}.*/\1/p' "$folder/prometheus/prometheus.yml" | head -n 1)

"$deploy/certificate.sh" "$authority" "$site"
umask 077
for certs in "$folder/mosquitto/certs" "$folder/prometheus/certs"; do
    mkdir -p "$certs"
    cp "$authority/ca.crt" "$certs/fleet-ca.crt"
    cp "$authority/$site.crt" "$certs/fleet.crt"
    cp "$authority/$site.key" "$certs/fleet.key"
done
fill="s/RANDOM/$(openssl rand -hex 12)/; s/my-site/$site/; s/hub.example.org/$hub/"
sed "$fill" "$deploy/fleet/bridge.conf" > "$folder/mosquitto/conf.d/bridge.conf"
sed "$fill" "$deploy/fleet/remote-write.yml" >> "$folder/prometheus/prometheus.yml"
echo "Add this line to sites.yml on the hub:"
grep my-site "$deploy/hub/prometheus/sites.yml" | sed "$fill"
