#!/bin/sh
# Make FOLDER, with one site's configs, its own authority, and random passwords.
# The HOSTs are the names and addresses by which loggers reach the broker.
set -eu
[ $# -ge 3 ] || { echo "usage: $0 FOLDER SITE HOST..." >&2; exit 2; }
deploy=$(cd "$(dirname "$0")" && pwd) folder=$1 site=$2
shift 2
case $site in
    '' | *[!A-Za-z0-9_-]*) echo "$site: write SITE in letters, digits, - and _" >&2; exit 2 ;;
esac
mkdir -m 700 "$folder"
cd "$folder"

cp -R "$deploy/mosquitto" "$deploy/prometheus" .
mkdir -p streamnb mosquitto/certs mosquitto/conf.d
for program in streamnb mosquitto prometheus alertmanager grafana; do mkdir -p data/$program; done
cp "$deploy/config.yaml" streamnb
sed "s/my-site/$site/" "$deploy/prometheus/prometheus.yml" > prometheus/prometheus.yml

umask 077
chmod 600 mosquitto/acl
"$deploy/certificate.sh" authority broker "$@"
cp authority/ca.crt authority/broker.crt authority/broker.key mosquitto/certs
openssl rand -hex 24 > streamnb/password
echo "streamnb:$(cat streamnb/password)" > mosquitto/passwd
cat > compose.env <<END
COMPOSE_PROJECT_NAME=streamnb
SITE_DIR='$PWD'
SITE_USER=$(id -u):$(id -g)
GRAFANA_PASSWORD=$(openssl rand -hex 12)
END
echo "Made $folder. The broker starts once its passwords are hashed: mosquitto_passwd -U $folder/mosquitto/passwd"
