package clusterapi

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/hangar-project/hangar/api/clusterapi/controlplane/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// A story is that of the Cluster "demo", in the namespace "default".
type story struct {
	*side
	*provider
	mirror lab.Mirror
	guest  Kubectl
}

func TestAClusterOfAClass(t *testing.T) {
	s := &story{side: newSide(t)}
	s.mirror = lab.StartMirror(t, s.Hangar, OlderKubernetes, Kubernetes)
	s.installClusterAPI(t)
	s.provider = newProvider(t, s.side)
	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{
		{"becomes Available", s.create},
		{"scales and rolls", s.roll},
		{"upgrades the control plane, and then the workers", s.upgrade},
		{"moves only with its data", s.move},
		{"leaves nothing", s.delete},
	} {
		if !t.Run(part.name, part.test) {
			break
		}
	}
}

// addSettings writes what the class's templates name.
func (s *story) addSettings(t *testing.T) {
	for _, create := range [][]string{
		{"secret", "generic", "pull-secret", "--from-file=.dockerconfigjson=" + s.mirror.PullSecret},
		{"configmap", "mirror-ca", "--from-file=ca-bundle.crt=" + s.mirror.CA},
		{"configmap", "lab", "--from-file=config=" + WriteFile(t, "config", s.mirror.PoolConfig())},
	} {
		s.Kubectl.Apply(t, s.Kubectl.OK(t, slices.Concat([]string{"create"}, create, []string{"-n=default", "--dry-run=client", "-o=yaml"})...))
	}
}

func (s *story) applyCluster(t *testing.T, version string, replicas int) {
	s.Kubectl.Apply(t, fmt.Sprintf(`apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: demo, namespace: default}
spec:
  clusterNetwork: {pods: {cidrBlocks: [192.168.0.0/16]}}
  topology:
    classRef: {name: lab}
    version: v%s
    workers: {machineDeployments: [{class: worker, name: workers, replicas: %d}]}
`, version, replicas))
}

func (s *story) machines(t *testing.T) []clusterv1.Machine {
	var list clusterv1.MachineList
	Check(t, s.client.List(t.Context(), &list))
	return list.Items
}

// settled checks that the Cluster is Available with just n Machines of a version, none of which has one of some names.
func (s *story) settled(t *testing.T, version string, n int, gone ...string) error {
	machines := s.machines(t)
	if len(machines) != n {
		return fmt.Errorf("there are %d Machines", len(machines))
	}
	for _, m := range machines {
		if !meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.ReadyCondition) || slices.Contains(gone, m.Name) ||
			m.Status.NodeInfo == nil || m.Status.NodeInfo.KubeletVersion != "v"+version {
			return fmt.Errorf("the Machine %s is %s, at %s", m.Name, m.Status.Phase, m.Spec.Version)
		}
	}
	var cluster clusterv1.Cluster
	Check(t, s.client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "demo"}, &cluster))
	for _, kind := range []string{clusterv1.AvailableCondition, clusterv1.ClusterWorkerMachinesUpToDateCondition} {
		if !meta.IsStatusConditionTrue(cluster.Status.Conditions, kind) {
			return fmt.Errorf("the Cluster has %+v", meta.FindStatusCondition(cluster.Status.Conditions, kind))
		}
	}
	return nil
}

func (s *story) create(t *testing.T) {
	s.addSettings(t)
	s.Kubectl.OK(t, "apply", "-n=default", "-f", Must(filepath.Abs("testdata/class.yaml"))(t))
	s.applyCluster(t, OlderKubernetes, 1)
	s.until(t, func() error {
		return says(t, s.Kubectl, "true", "get", "cluster/demo", "-n=default", "-o=jsonpath={.status.initialization.controlPlaneInitialized}")
	})
	s.guest = Kubectl{Kubeconfig: filepath.Join(s.owner.TempDir(), "kubeconfig")}
	Check(t, os.WriteFile(s.guest.Kubeconfig, []byte(s.clusterctl(t, "get", "kubeconfig", "demo", "-n=default")), 0o600))
	lab.TuneKubeProxy(t, s.guest)
	s.guest.OK(t, "create", "deployment", "app", "--image="+lab.ProbeImage, "--", "probe", "serve")
	s.until(t, func() error { return s.settled(t, OlderKubernetes, 1) })
	s.guest.OK(t, "rollout", "status", "deployment/app", "--timeout=3m")
	Contains(t, s.guest.OK(t, "get", "pods", "-o=wide"), " 192.168.")
	s.describesAllReady(t, 1)

	var secrets corev1.SecretList
	Check(t, s.client.List(t.Context(), &secrets, client.InNamespace("default")))
	for _, secret := range secrets.Items {
		if strings.HasPrefix(secret.Name, "hangar-token-") || secret.Data[corev1.TLSPrivateKeyKey] != nil {
			t.Errorf("the Secret %s has a CA's key, or the token of a machine that has joined", secret.Name)
		}
	}
}

func (s *story) describesAllReady(t *testing.T, machines int) {
	s.until(t, func() error {
		tree := s.clusterctl(t, "describe", "cluster", "demo", "-n=default", "--grouping=false", "--echo")
		if strings.Contains(tree, "False") || strings.Contains(tree, "Unknown") || !strings.Contains(tree, "HangarControlPlane ") ||
			strings.Count(tree, "HangarConfig ") != machines {
			return errors.New(tree)
		}
		t.Log("\n", tree)
		return nil
	})
}

func (s *story) roll(t *testing.T) {
	Long(t)
	s.applyCluster(t, OlderKubernetes, 2)
	s.until(t, func() error { return s.settled(t, OlderKubernetes, 2) })
	s.describesAllReady(t, 2)
	s.applyCluster(t, OlderKubernetes, 1)
	s.until(t, func() error { return s.settled(t, OlderKubernetes, 1) })

	old := s.machines(t)[0].Name
	s.Kubectl.OK(t, "patch", "hangarconfigtemplate/lab", "-n=default", "--type=merge", "-p", "spec: {template: {spec: {nodeLabels: {team: a}}}}")
	s.Kubectl.OK(t, "annotate", "cluster/demo", "-n=default", "example.com/changed=true")
	s.until(t, func() error { return s.settled(t, OlderKubernetes, 1, old) })
	s.until(t, func() error {
		return errors.Join(says(t, s.guest, "a", "get", "nodes", "-o=jsonpath={.items[*].metadata.labels.team}"),
			says(t, s.Kubectl, "1", "get", "nodepools", "-n=default", "-o=jsonpath={.items[*].spec.replicas}"))
	})
}

func (s *story) upgrade(t *testing.T) {
	Long(t)
	writer := StartWriter(t, s.guest)
	s.applyCluster(t, Kubernetes, 1)
	s.until(t, func() error {
		if !slices.ContainsFunc(s.machines(t), func(m clusterv1.Machine) bool { return m.Spec.Version == "v"+Kubernetes }) {
			return errors.New("no Machine has the new version")
		}
		return nil
	})
	Contains(t, s.guest.OK(t, "get", "--raw=/version"), `"v`+Kubernetes+`"`)
	s.until(t, func() error { return s.settled(t, Kubernetes, 1) })
	writer.Verify(t)
	s.describesAllReady(t, 1)
}

func (s *story) move(t *testing.T) {
	Long(t)
	source, target := s.side, newSide(s.owner)
	target.installClusterAPI(s.owner)
	movable := source.Kubectl.OK(t, "get", "hangarcontrolplanes", "-n=default", `-o=jsonpath={..conditions[?(@.type=="Movable")]}`)
	Contains(t, movable, "False", "hangar backup", "hangar restore", controlplanev1.RestoredAnnotation)
	s.serve(t, target)

	log := Must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	defer log.Close()
	said := func() string { return string(Must(os.ReadFile(log.Name()))(t)) }
	move := source.clusterctlCommand(t, "move", "-n=default", "--to-kubeconfig", target.Kubectl.Kubeconfig)
	move.Stdout, move.Stderr = log, log
	Check(t, move.Start())
	Eventually(t, func() error {
		if !strings.Contains(said(), "Move blocked") {
			return errors.New(said())
		}
		return nil
	})
	Check(t, says(t, target.Kubectl, "", "get", "clusters", "-A", "-o=name"))

	// A user who says that the cluster is restored, and is wrong, gets no empty one.
	source.Kubectl.OK(t, "annotate", "hangarcontrolplanes", "--all", "-n=default", controlplanev1.RestoredAnnotation+"=true")
	if err := move.Wait(); err != nil {
		t.Fatal(err, said())
	}
	s.side = target
	s.until(t, func() error {
		if table := target.Kubectl.OK(t, "get", "hangarcontrolplanes", "-n=default"); !strings.Contains(table, "starts no empty one") {
			return errors.New(table)
		}
		return nil
	})
	Check(t, says(t, target.Kubectl, "", "get", "hostedclusters", "-A", "-o=name"))

	before, machine := UIDs(t, s.guest), s.machines(t)[0].Name
	archive := filepath.Join(t.TempDir(), "demo.hangar")
	source.OK(t, "backup", "demo", "-n=default", "--to", archive)
	source.OK(t, "down")
	target.OK(t, "restore", "demo", "-n=default", "--from", archive, "--age-identity", string(source.BackupKey()))
	s.until(t, func() error { return s.settled(t, Kubernetes, 1) })
	RequireUIDs(t, s.guest, before)
	if now := s.machines(t)[0].Name; now != machine {
		t.Errorf("the Machine %s was replaced by %s", machine, now)
	}
	Contains(t, target.Kubectl.OK(t, "get", "hangarcontrolplanes", "-n=default", "-o=jsonpath={..annotations}"), "block-move")
}

func (s *story) delete(t *testing.T) {
	s.Kubectl.OK(t, "delete", "cluster/demo", "-n=default", "--wait=false")
	s.until(t, func() error {
		return says(t, s.Kubectl, "secret/pull-secret", "get", "-n=default", "-o=name", "secrets,hostedclusters,nodepools,clusters,"+
			"machinedeployments,machines.cluster.x-k8s.io,hangarcontrolplanes,hangarconfigs,labclusters,labmachines")
	})
	s.until(t, func() error { return says(t, s.Kubectl, "", "get", "hostedcontrolplanes", "-A", "-o=name") })
	if len(s.booted) > 0 {
		t.Errorf("these machines still run: %v", s.booted)
	}
}
