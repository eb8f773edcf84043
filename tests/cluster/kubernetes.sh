#!/bin/bash
# A real two-node Kubernetes on one Debian 12 machine (root, cgroup v1 hybrid), with no route out.
#
#   kubernetes.sh up DIR     start it, and wait until both nodes are ready
#   kubernetes.sh down DIR   stop it all; remove its cgroups and state (DIR/log stays)
#
# After `up`, DIR/state/pki/admin.conf is the administrator's kubeconfig, DIR/state/pid begins with
# a process on the cluster's network, and DIR/state/nN/containerd.sock takes images.
# K8S_ENV is the conda prefix that has the programs. Keep DIR short: it holds unix sockets.
#
# The hub (bridge, etcd, control plane; 10.77.0.1) has its own net, mount and pid namespaces.
# Node N (10.77.0.1N, pods 10.78.N.0/24) nests inside it. So killing the hub's pid 1 ends every
# process, and the mounts and links go with them. Services work by IP; there is no cluster DNS.
set -euo pipefail

usage() { echo "usage: $0 up|down DIR" >&2; exit 2; }
[ $# -ge 2 ] || usage
SELF=$(realpath "$0")
D=$(realpath -m "$2")
S=$D/state
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:$K8S_ENV/bin:$PATH
HUB=10.77.0.1
IMAGE=localhost/busybox:test
PAUSE=localhost/pause:test

die() { echo "kubernetes.sh: $*" >&2; exit 1; }

# await SECONDS WHAT COMMAND...
await() {
    local end=$((SECONDS + $1)) what=$2
    shift 2
    until "$@" >/dev/null 2>&1; do
        [ $SECONDS -lt $end ] || die "timed out waiting for $what; see $D/log"
        sleep 1
    done
}

# identity NAME SUBJECT: a key, a certificate (good for client and server) and a kubeconfig.
identity() {
    local f=$S/pki/$1
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj "$2" \
        -CA "$S/pki/ca.crt" -CAkey "$S/pki/ca.key" -keyout "$f.key" -out "$f.crt" \
        -addext basicConstraints=CA:FALSE \
        -addext "subjectAltName=IP:$HUB,IP:10.77.0.11,IP:10.77.0.12,IP:10.79.0.1" 2>>"$D/log/pki"
    cat >"$f.conf" <<END
apiVersion: v1
kind: Config
current-context: c
clusters: [{name: c, cluster: {server: "https://$HUB:6443", certificate-authority: "$S/pki/ca.crt"}}]
users: [{name: u, user: {client-certificate: "$f.crt", client-key: "$f.key"}}]
contexts: [{name: c, context: {cluster: c, user: u}}]
END
}

make_pki() {
    mkdir -m 700 "$S/pki"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=test-ca \
        -keyout "$S/pki/ca.key" -out "$S/pki/ca.crt" 2>"$D/log/pki"
    openssl ecparam -name prime256v1 -genkey -noout -out "$S/pki/sa.key"
    identity admin /O=system:masters/CN=admin
    identity n1 /O=system:nodes/CN=system:node:n1
    identity n2 /O=system:nodes/CN=system:node:n2
}

# One busybox tree serves as both the pause image and the test image.
make_images() {
    local r=$S/rootfs a
    mkdir -p "$r"/{bin,etc,proc,sys,dev}
    mkdir -m 1777 "$r/tmp"
    cp /bin/busybox "$r/bin/"
    for a in $(busybox --list); do [ "$a" = busybox ] || ln -s busybox "$r/bin/$a"; done
    umoci init --layout "$S/oci"
    umoci new --image "$S/oci:test"
    umoci unpack --image "$S/oci:test" "$S/bundle"
    cp -a "$r/." "$S/bundle/rootfs/"
    umoci repack --image "$S/oci:test" "$S/bundle"
    umoci config --image "$S/oci:test" --config.env PATH=/bin --config.cmd sleep --config.cmd inf
    skopeo copy -q --additional-tag $PAUSE "oci:$S/oci:test" "docker-archive:$S/images.tar:$IMAGE"
}

# Each node gets a subtree below the caller's own cgroup, so the caller's limits still hold.
make_cgroups() {
    local ctl path base d
    while IFS=: read -r _ ctl path; do
        ctl=${ctl#name=}
        base=/sys/fs/cgroup/${ctl:-unified}${path%/}/forkpen-k8s-$$
        echo "$base" >>"$S/cgroups"
        for d in "$base" "$base/n1" "$base/n2"; do
            mkdir "$d"
            [ "$ctl" = cpuset ] || continue
            cat "$d/../cpuset.cpus" >"$d/cpuset.cpus"
            cat "$d/../cpuset.mems" >"$d/cpuset.mems"
        done
    done </proc/self/cgroup
}

# Pid 1 of the hub.
hub() {
    local n d p=$S/pki
    mount -t tmpfs tmpfs /run
    ip link set lo up
    ip link add br0 type bridge
    ip addr add $HUB/24 dev br0
    ip link set br0 up
    ip route add 10.79.0.0/24 via 10.77.0.11
    for n in 1 2; do
        ip netns add n$n
        ip link add v$n type veth peer name eth0 netns n$n
        ip link set v$n master br0 up
        ip -n n$n link set lo up
        ip -n n$n addr add 10.77.0.1$n/24 dev eth0
        ip -n n$n link set eth0 up
        ip -n n$n route add 10.78.$((3 - n)).0/24 via 10.77.0.1$((3 - n))
        ip -n n$n route add 10.79.0.0/24 dev eth0
        ip route add 10.78.$n.0/24 via 10.77.0.1$n
    done
    etcd --data-dir "$S/etcd" --unsafe-no-fsync --listen-client-urls http://127.0.0.1:2379 \
        --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 \
        &>"$D/log/etcd" &
    kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $HUB \
        --tls-cert-file "$p/admin.crt" --tls-private-key-file "$p/admin.key" \
        --client-ca-file "$p/ca.crt" --authorization-mode Node,RBAC --allow-privileged \
        --kubelet-client-certificate "$p/admin.crt" --kubelet-client-key "$p/admin.key" \
        --kubelet-certificate-authority "$p/ca.crt" --kubelet-preferred-address-types InternalIP \
        --service-account-key-file "$p/sa.key" --service-account-signing-key-file "$p/sa.key" \
        --service-account-issuer https://$HUB:6443 --service-cluster-ip-range 10.79.0.0/24 \
        &>"$D/log/apiserver" &
    await 240 "the API server" kubectl --kubeconfig "$p/admin.conf" get --raw /readyz
    kube-controller-manager --kubeconfig "$p/admin.conf" --leader-elect=false --secure-port 0 \
        --service-account-private-key-file "$p/sa.key" --root-ca-file "$p/ca.crt" \
        --flex-volume-plugin-dir "$S/flex" &>"$D/log/controller-manager" &
    kube-scheduler --kubeconfig "$p/admin.conf" --leader-elect=false --secure-port 0 \
        &>"$D/log/scheduler" &
    for n in 1 2; do
        (
            # Join first: a cgroup namespace is rooted where its creator stands.
            while read -r d; do echo $BASHPID >"$d/n$n/cgroup.procs"; done <"$S/cgroups"
            exec nsenter --net=/run/netns/n$n unshare --mount --uts --ipc --cgroup --pid --fork \
                --mount-proc bash "$SELF" _node "$D" $n
        ) &>"$D/log/n$n" &
    done
    wait
}

# Pid 1 of node $1.
node() {
    local n=n$1 ip=10.77.0.1$1 N=$S/n$1 ctl kv
    mkdir -p "$N"/{cni,lib,log}
    hostname "$n"
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /sys/fs/cgroup
    while IFS=: read -r _ ctl _; do
        local dir=/sys/fs/cgroup/${ctl#name=}
        case $ctl in
        '') mkdir "${dir}unified" && mount -t cgroup2 cgroup2 "${dir}unified" ;;
        name=*) mkdir "$dir" && mount -t cgroup -o "none,$ctl" cgroup "$dir" ;;
        *) mkdir "$dir" && mount -t cgroup -o "$ctl" cgroup "$dir" ;;
        esac
    done </proc/self/cgroup
    # Both nodes write to fixed paths under these three.
    mount -t tmpfs tmpfs /run
    mount --bind "$N/lib" /var/lib
    mount --bind "$N/log" /var/log
    # The kubelet would set these for the whole machine; show it private copies instead.
    for kv in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        echo "${kv#*=}" >"/run/${kv//[\/=]/_}"
        mount --bind "/run/${kv//[\/=]/_}" "/proc/sys/${kv%=*}"
    done
    mount --make-rshared /
    sysctl -qw net.ipv4.ip_forward=1

    cat >"$N/cni/10-pods.conflist" <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",
  "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.78.$1.0/24"}}]}
END
    # restrict_oom_score_adj: root may lack CAP_SYS_RESOURCE, and then cannot lower a score.
    cat >"$N/containerd.toml" <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "$N/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE"
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$N/cni"
END
    # Image collection and disk eviction are off: a collected image could not be pulled again.
    cat >"$N/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$N/containerd.sock
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/kubelet/flex
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
tlsCertFile: $S/pki/$n.crt
tlsPrivateKeyFile: $S/pki/$n.key
authentication: {x509: {clientCAFile: $S/pki/ca.crt}}
END
    containerd --config "$N/containerd.toml" &>"$D/log/$n-containerd" &
    await 120 containerd ctr -a "$N/containerd.sock" version
    ctr -a "$N/containerd.sock" -n k8s.io images import "$S/images.tar"
    kubelet --config "$N/kubelet.yaml" --kubeconfig "$S/pki/$n.conf" --node-ip "$ip" \
        --oom-score-adj 0 &>"$D/log/$n-kubelet" &
    # The conntrack table's size is machine-wide: 0 leaves it alone.
    kube-proxy --kubeconfig "$S/pki/admin.conf" --cluster-cidr 10.78.0.0/16 --oom-score-adj 0 \
        --conntrack-max-per-core 0 &>"$D/log/$n-proxy" &
    wait
}

# Start time of a pid, which tells the hub from a later process with the same number.
born() { cut -d' ' -f22 "/proc/$1/stat" 2>/dev/null; }
gone() { [ "$(born "$1")" != "$2" ]; }
remove_cgroup() { [ ! -d "$1" ] || find "$1" -depth -type d -exec rmdir {} +; }

up() {
    local pid
    [ "$(id -u)" = 0 ] || die "needs root"
    [ -d /sys/fs/cgroup/memory ] || die "needs cgroup v1"
    [ ${#D} -le 70 ] || die "DIR is too long for a unix socket path"
    [ ! -e "$S" ] || die "$S exists; run down first"
    mkdir -p "$S" "$D/log"
    touch "$S/cgroups"
    trap down EXIT
    make_pki
    make_images
    make_cgroups
    KUBECACHEDIR=$S/cache setsid unshare --net --mount --pid --fork --kill-child --mount-proc \
        bash "$SELF" _hub "$D" </dev/null &>"$D/log/hub" &
    await 10 "the hub" pgrep -P $!
    pid=$(pgrep -P $!)
    echo "$pid $(born "$pid")" >"$S/pid"
    local kubectl=(nsenter "--net=/proc/$pid/ns/net" kubectl --kubeconfig "$S/pki/admin.conf"
        --cache-dir "$S/cache")
    await 300 "the nodes" "${kubectl[@]}" wait --for condition=Ready node/n1 node/n2 --timeout 5s
    await 120 "the service account" "${kubectl[@]}" get serviceaccount default
    trap - EXIT
}

down() {
    local pid start d
    [ -f "$S/cgroups" ] || return 0
    if [ -f "$S/pid" ]; then
        read -r pid start <"$S/pid"
        gone "$pid" "$start" || kill -KILL "$pid"
        await 60 "the hub to end" gone "$pid" "$start"
    fi
    while read -r d; do await 20 "the removal of $d" remove_cgroup "$d"; done <"$S/cgroups"
    rm -rf --one-file-system "$S"
}

case $1 in
up) up ;;
down) down ;;
_hub) hub ;;
_node) node "$3" ;;
*) usage ;;
esac
