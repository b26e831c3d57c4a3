"""A real Redis Cluster of three nodes, with TLS, as a shell script and the files that it needs."""

import trustme

ADMIN_PASSWORD = "the-administrator"
# Arguments: the folder of these files, the nodes' host name, the address to listen on, three ports, and
# three more for their own talk. It writes `ready` into the current folder.
SCRIPT = """\
set -e
files=$1 host=$2 address=$3 nodes="$4:$7 $5:$8 $6:$9"
export REDISCLI_AUTH=$(cat $files/password)
ask() { port=$1; shift; redis-cli --tls --cacert $files/ca.crt -p $port "$@"; }
first=0
for node in $nodes; do
  port=${node%:*}
  redis-server --bind $address --port 0 --tls-port $port --tls-cert-file $files/server.pem \\
    --tls-key-file $files/server.pem --tls-ca-cert-file $files/ca.crt --tls-auth-clients no \\
    --tls-cluster yes --cluster-enabled yes --cluster-port ${node#*:} --cluster-config-file $port.conf \\
    --cluster-announce-hostname $host --cluster-preferred-endpoint-type hostname \\
    --requirepass $REDISCLI_AUTH --save '' --loglevel warning &
  until ask $port ping 2>/dev/null; do sleep 0.05; done
  last=$((first + 5461 > 16383 ? 16383 : first + 5461))
  ask $port cluster addslotsrange $first $last
  ask $port cluster meet 127.0.0.1 $4 $7
  first=$((last + 1))
done
for node in $nodes; do
  until ask ${node%:*} cluster info | grep -q state:ok &&
    [ $(ask ${node%:*} cluster slots | grep -c $host) = 3 ]
  do sleep 0.1; done
done
touch ready
wait
"""


def cluster_files(host):
    authority = trustme.CA()
    return {
        "cluster.sh": SCRIPT,
        "password": ADMIN_PASSWORD,
        "ca.crt": authority.cert_pem.bytes().decode(),
        "server.pem": authority.issue_cert(host, "127.0.0.1").private_key_and_cert_chain_pem.bytes().decode(),
    }
