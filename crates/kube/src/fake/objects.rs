//! The objects of a healthy cluster, and the usual ways to change them.

use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::FakeCluster;
use crate::observe::COMPONENTS;

pub const CP1: &str = "/api/v1/nodes/cp1";
pub const W1: &str = "/api/v1/nodes/w1";
pub const W2: &str = "/api/v1/nodes/w2";
pub const PODS: &str = "/api/v1/namespaces/kube-system/pods";
pub const COREDNS: &str = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
pub const COREFILE: &str = "/api/v1/namespaces/kube-system/configmaps/coredns";
pub const KUBE_DNS: &str = "/api/v1/namespaces/kube-system/services/kube-dns";
pub const KUBE_PROXY: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy";
pub const DNS_IMAGE: &str = "r/coredns:v1.12.0";

/// The `status` of a node or a pod.
pub fn readiness(is_ready: bool) -> Json {
    let status = if is_ready { "True" } else { "False" };
    json!({"conditions": [{"type": "Ready", "status": status, "message": "no network"}]})
}

/// The `spec` of a pod.
pub fn running(image: &str) -> Json {
    json!({"containers": [{"image": image}]})
}

impl FakeCluster {
    /// cp1, w1 and w2, as kubeadm 1.33.4 leaves them. CoreDNS runs on cp1 and w1.
    pub fn healthy() -> Rc<Self> {
        let cluster = Self::default();
        cluster.add_nodes();
        cluster.add_control_plane();
        cluster.add_dns();
        Rc::new(cluster)
    }

    /// A healthy cluster after `setup`.
    pub fn with(setup: super::Setup) -> Rc<Self> {
        let cluster = Self::healthy();
        setup(&cluster);
        cluster
    }

    fn add_nodes(&self) {
        for node in [CP1, W1, W2] {
            self.put(node, json!({"status": {"nodeInfo": {"kubeletVersion": "v1.33.4"}}}));
            self.put(node, json!({"status": readiness(true)}));
        }
        let counts =
            json!({"desiredNumberScheduled": 3, "updatedNumberScheduled": 3, "numberAvailable": 3});
        let template = json!({"spec": running("r/kube-proxy:v1.33.4")});
        self.put(KUBE_PROXY, json!({"spec": {"template": template}, "status": counts}));
    }

    fn add_control_plane(&self) {
        let role = json!({"node-role.kubernetes.io/control-plane": ""});
        self.put(CP1, json!({"metadata": {"labels": role}}));
        let settings = "kubernetesVersion: v1.33.4\nnetworking: {serviceSubnet: 10.96.0.0/12}";
        self.put(
            "/api/v1/namespaces/kube-system/configmaps/kubeadm-config",
            json!({"data": {"ClusterConfiguration": settings}}),
        );
        for component in COMPONENTS {
            let metadata = json!({
                "labels": {"tier": "control-plane", "component": component},
                "annotations": {"kubernetes.io/config.mirror": "1", "kubernetes.io/config.source": "file"},
            });
            let image = format!("r/{component}:v1.33.4");
            self.add_pod(
                &format!("{component}-cp1"),
                "cp1",
                json!({"metadata": metadata, "spec": running(&image)}),
            );
        }
    }

    fn add_dns(&self) {
        let labels = json!({"k8s-app": "kube-dns"});
        let template = json!({"metadata": {"labels": labels}, "spec": running(DNS_IMAGE)});
        let spec = json!({"selector": {"matchLabels": labels}, "template": template});
        self.put(COREDNS, json!({"metadata": {"labels": labels}, "spec": spec}));
        self.scale_dns(2);
        self.add_dns_pod("coredns-1", "cp1");
        self.add_dns_pod("coredns-2", "w1");
        self.put(COREFILE, json!({"data": {"Corefile": ".:53 {\n    errors\n}\n"}}));
        let spec = json!({"clusterIP": "10.96.0.10", "selector": labels, "ports": [{"port": 53}]});
        self.put(KUBE_DNS, json!({"spec": spec}));
    }

    /// A ready pod of kube-system, with the fields of `more`.
    pub fn add_pod(&self, name: &str, node: &str, more: Json) {
        let path = format!("{PODS}/{name}");
        self.put(&path, json!({"spec": {"nodeName": node}, "status": readiness(true)}));
        self.put(&path, more);
    }

    pub fn add_dns_pod(&self, name: &str, node: &str) {
        let metadata = json!({"labels": {"k8s-app": "kube-dns"}});
        self.add_pod(name, node, json!({"metadata": metadata, "spec": running(DNS_IMAGE)}));
    }

    /// A pod of the DaemonSet kube-system/agent that is not ready.
    pub fn add_broken_daemon(&self, node: &str) {
        let owner = json!({"kind": "DaemonSet", "name": "agent", "controller": true});
        let pod = json!({"metadata": {"ownerReferences": [owner]}, "status": readiness(false)});
        self.add_pod(&format!("agent-{node}"), node, pod);
    }

    /// The Deployment's counts once that many replicas have rolled out. It moves no pod.
    pub fn scale_dns(&self, count: u32) {
        let status =
            json!({"replicas": count, "updatedReplicas": count, "availableReplicas": count});
        self.put(COREDNS, json!({"spec": {"replicas": count}, "status": status}));
    }

    /// As the API server records it, with the name of who did it.
    pub fn cordon(&self, node: &str, manager: &str) {
        let fields = json!({"manager": manager, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}});
        self.put(
            node,
            json!({"metadata": {"managedFields": [fields]}, "spec": {"unschedulable": true}}),
        );
    }
}
