package openshift

import (
	"errors"
	"net"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	. "github.com/hangar-project/hangar/test/framework"
)

// A lab machine has no Open vSwitch, so this ends where the nodes' own part of OVN would begin.
func TestOVNKubernetes(t *testing.T) {
	w := newWorld(t, "4.21", "--enable-cluster-capabilities=OVNKubernetes", "--ovn-kubernetes-mtu=1300")
	w.await(t, v1beta1.PodNetworkProvided, metav1.ConditionTrue, "OVN-Kubernetes")
	w.join(t)
	w.has(t, "daemonset/multus -n=openshift-multus")
	w.has(t, "daemonset/ovnkube-node -n=openshift-ovn-kubernetes")
	w.has(t, "configmap/ovnkube-config -n=openshift-ovn-kubernetes", `mtu="1300"`)
	w.guest.Await(t, []string{"get", "network.config/cluster", "-o=jsonpath={.status}"}, "10.132.0.0/14", "172.31.0.0/16", "OVNKubernetes")

	own := " -n=" + openshift.OVNNamespace
	w.has(t, "deployment/ovnkube-control-plane"+own, "availableReplicas: 1")
	w.has(t, "node/"+w.machine.Name, "k8s.ovn.org/node-subnets", "10.132.0.0/23")
	Eventually(t, func() error {
		_, err := w.machine.Command("", "bash", "-c", ": </dev/tcp/127.0.0.1/9108").Output()
		return err
	})
	if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", w.machine.Address+":9108"); err == nil {
		Check(t, conn.Close())
		t.Error("ovnkube's profiles are open to the network")
	}

	// Multus's webhook has no pod without a network, but the API server has to look for it in the cluster.
	w.has(t, "service/multus-admission-controller"+own, "serving-cert-secret-name")
	w.has(t, "validatingwebhookconfiguration/multus.openshift.io", "hangar-multus-replaces-it")
	w.guest.Run(t, "{apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinition, metadata: {name: a}}", "create", "-f-").
		Fails(t, "multus.hangar.dev")
	Eventually(t, func() error {
		// The pods that need Open vSwitch crash.
		reason := w.guest.OK(t, "get", "network.operator/cluster", `-o=jsonpath={.status.conditions[?(@.type=="Degraded")].reason}`)
		if reason != "" && reason != "RolloutHung" {
			return errors.New("the network operator is Degraded: " + reason)
		}
		return nil
	})

	w.patch(t, "{hangar: {capabilities: null}}")
	w.await(t, v1beta1.ValidConfiguration, metav1.ConditionFalse, "cannot change from a list with OVNKubernetes")
}

func TestAnotherNetwork(t *testing.T) {
	for name, flags := range map[string][]string{"with Multus": nil, "without Multus": {"--disable-multi-network"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "4.21", append(flags, "--network-type=Other")...)
			w.join(t)
			w.has(t, "daemonset/openshift-kube-proxy -n=openshift-kube-proxy")
			w.guest.Await(t, []string{"get", "network.config/cluster", "-o=jsonpath={.status}"}, "10.132.0.0/14", "Other")
			workloads := w.guest.OK(t, "get", "daemonsets,deployments", "-A", "-o=wide")
			// Nothing may wait for a node of the control plane.
			if strings.Contains(workloads, "openshift-multus") != (flags == nil) || strings.Contains(workloads, "kubernetes.io/master") {
				t.Error(workloads)
			}
		})
	}
}
