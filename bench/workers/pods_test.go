package workers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/guest"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/guest/payload"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// installInLab starts a management cluster, and installs Hangar on it with further flags.
func installInLab(b *testing.B, flags ...string) (*lab.Management, *Hangar) {
	pods, h := lab.StartManagement(b, suite, Kubernetes), suite.Lasting(b)
	h.Kubeconfig, h.Env = pods.Kubeconfig, []string{"KUBECONFIG=" + pods.Kubeconfig}
	image := strings.TrimSpace(h.OK(b, append([]string{"install", "image", "--to", pods.Host + "/hangar:bench"}, pods.Flags()...)...))
	h.OK(b, slices.Concat([]string{
		"install", "--wait", "--image", image, "--registry-overrides=registry.k8s.io=" + pods.Host + "/k8s",
		"--external-api-server-address", pods.Nodes[0].Address,
	}, pods.Flags(), flags)...)
	return pods, h
}

// BenchmarkStandbyOnKubernetes times a create that takes a standby there. BenchmarkPods has the cold one.
func BenchmarkStandbyOnKubernetes(b *testing.B) {
	_, h := installInLab(b, "--standby=1", "--standby-release-image=builtin:"+Kubernetes)
	var took Timings
	for round := range 5 {
		name := fmt.Sprint("round-", round)
		h.AwaitStandby(b, round)
		took.Measure(func() {
			h.OK(b, "create", "cluster", "-n=default", name, "--wait", "--release-image=builtin:"+Kubernetes)
			AwaitUsable(b, h.Guest(b, "-n=default", name).Config(b), "new")
		})
		if h.Cluster(b, "default", name).Status.Hangar.Standby == "" {
			b.Fatal("it took no standby")
		}
		h.OK(b, "destroy", "cluster", "-n=default", name)
	}
	fmt.Printf("\n%-60s %s\n", "create on Kubernetes, from a standby", took)
}

// BenchmarkPods times a create on the Kubernetes runtime. The baseline gives kubectl that cluster's own objects, keys
// included, with each workload as soon as the one before it is ready.
func BenchmarkPods(b *testing.B) {
	pods, h := installInLab(b)
	var ours, theirs Timings
	for round := range 6 {
		name := fmt.Sprint("round-", round)
		ours.Measure(func() {
			declare(b, pods, name)
			AwaitUsable(b, h.Guest(b, "-n=default", name).Config(b), "new")
		})
		config, namespace := h.Guest(b, "-n=default", name).Config(b), h.Cluster(b, "default", name).Status.Hangar.Namespace
		stages := byHand(b, pods.OK(b, "get", "-n", namespace, "-o=json", "secrets,services,networkpolicies,persistentvolumeclaims,statefulsets,deployments"))
		h.OK(b, "destroy", "cluster", "-n=default", name)
		theirs.Measure(func() {
			pods.OK(b, "create", "namespace", namespace)
			for _, awaited := range []string{"statefulset/" + v1beta1.Etcd, "deployment/" + v1beta1.KubeAPIServer} {
				pods.Run(b, stages[awaited], "create", "-f-").OK(b)
				pods.OK(b, "wait", "-n", namespace, "--for=jsonpath={.status.readyReplicas}=1", "--timeout=3m", awaited)
			}
			pods.Run(b, stages["the rest"], "create", "-f-").OK(b)
			api := guest.API{Syncer: payload.Syncer{Guests: &cache.Cache{}}}
			Check(b, api.AwaitAnswers(b.Context(), guest.Access{Config: config})) // kube-proxy opens the port a moment later
			AwaitUsable(b, config, "new")
		})
		pods.OK(b, "delete", "namespace", namespace)
	}
	// The first round pulls the images.
	Compare(b, "create on Kubernetes", ours[1:], "the same objects, by hand", theirs[1:], 1.3)
	costOfOne(b, pods)
}

// declare returns when the cluster is Available.
func declare(b *testing.B, pods *lab.Management, name string) {
	pods.Apply(b, fmt.Sprintf(`{apiVersion: hypershift.openshift.io/v1beta1, kind: HostedCluster, metadata: {name: %s}, spec: {release: {image: "builtin:%s"}, controllerAvailabilityPolicy: SingleReplica,
  nodeSelector: {kubernetes.io/hostname: %s}, services: [{service: APIServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: %s}}}]}}`, name, Kubernetes, pods.Nodes[0].Name, pods.Nodes[0].Address))
	pods.OK(b, "wait", "--for=condition=Available", "--timeout=3m", "hostedcluster/"+name)
}

// byHand takes from objects all that ties them to their first life, and sorts them by the workload that is awaited after them.
func byHand(b *testing.B, listing string) map[string]string {
	var list unstructured.UnstructuredList
	Check(b, list.UnmarshalJSON([]byte(listing)))
	stages := map[string]string{}
	for _, object := range list.Items {
		for _, path := range []string{"status", "metadata.uid", "metadata.resourceVersion", "metadata.ownerReferences", "metadata.annotations", "metadata.finalizers", "spec.volumeName"} {
			unstructured.RemoveNestedField(object.Object, strings.Split(path, ".")...)
		}
		// Hangar empties this once etcd has data, so that no member founds the cluster anew.
		if _, has, _ := unstructured.NestedFieldNoCopy(object.Object, "data", "founder"); has {
			Check(b, unstructured.SetNestedField(object.Object, "etcd-0", "stringData", "founder"))
		}
		stage := "statefulset/" + v1beta1.Etcd
		if object.GetKind() == "Deployment" {
			if stage = "the rest"; object.GetName() == v1beta1.KubeAPIServer {
				stage = "deployment/" + v1beta1.KubeAPIServer
			}
		}
		stages[stage] += string(Must(object.MarshalJSON())(b))
	}
	return stages
}
