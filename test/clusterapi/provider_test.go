package clusterapi

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/platform/clusterapi"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

// A provider is Cluster API's infrastructure provider for lab machines. It works while a test waits, in until.
type provider struct {
	// owner is the test that the machines last for.
	owner  *testing.T
	client client.Client
	booted map[string]*lab.Machine
}

// boots numbers the machines of all tests.
var boots int

func newProvider(t *testing.T, s *side) *provider {
	p := &provider{owner: t, booted: map[string]*lab.Machine{}}
	p.serve(t, s)
	return p
}

// serve turns the provider to a management side.
func (p *provider) serve(t *testing.T, s *side) {
	var definitions string
	for _, kind := range []string{"LabCluster", "LabClusterTemplate", "LabMachine", "LabMachineTemplate"} {
		definitions += definition(clusterapi.InfrastructureGroup, "v1", kind, `cluster.x-k8s.io/v1beta2: v1, clusterctl.cluster.x-k8s.io: ""`)
	}
	s.Kubectl.Apply(t, definitions)
	s.Kubectl.OK(t, "wait", "crd", "--all", "--for=condition=Established")
	p.client = Must(client.New(s.Kubectl.Config(t), client.Options{Scheme: kinds.Scheme()}))(t)
}

func (p *provider) until(t *testing.T, check func() error) {
	t.Helper()
	Eventually(t, func() error {
		err := p.each(t, "LabCluster", p.provision)
		return errors.Join(err, p.each(t, "LabMachine", p.reconcileMachine), check())
	})
}

type object = metav1.PartialObjectMetadata

func (p *provider) each(t *testing.T, kind string, do func(*testing.T, *object) error) error {
	list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: clusterapi.InfrastructureGroup + "/v1", Kind: kind + "List"}}
	err := p.client.List(t.Context(), &list)
	for _, item := range list.Items {
		item.APIVersion, item.Kind = clusterapi.InfrastructureGroup+"/v1", kind
		err = errors.Join(err, client.IgnoreNotFound(do(t, &item)))
	}
	return err
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func (p *provider) provision(t *testing.T, o *object) error {
	return p.client.Status().Patch(t.Context(), o, merge(`{"status": {"initialization": {"provisioned": true}}}`))
}

func (p *provider) reconcileMachine(t *testing.T, o *object) error {
	ctx := t.Context()
	if o.DeletionTimestamp != nil {
		if m := p.booted[o.Name]; m != nil {
			m.Unplug(t)
			delete(p.booted, o.Name)
		}
		return p.client.Patch(ctx, o, merge(`{"metadata": {"finalizers": null}}`))
	}
	if p.booted[o.Name] == nil {
		userData, err := p.userData(t, o)
		if userData == nil {
			return err
		}
		boots++
		p.booted[o.Name] = lab.Add(p.owner, suite, boots)
		p.booted[o.Name].CloudInit(t, userData)
	}
	err := p.client.Patch(ctx, o, merge(`{"metadata": {"finalizers": ["example.com/lab"]}, "spec": {"providerID": "lab://%s"}}`, o.Name))
	return errors.Join(err, p.client.Status().Patch(ctx, o, merge(
		`{"status": {"initialization": {"provisioned": true}, "addresses": [{"type": "InternalIP", "address": %q}]}}`, p.booted[o.Name].Address)))
}

// userData is nil until there is some.
func (p *provider) userData(t *testing.T, o *object) ([]byte, error) {
	i := slices.IndexFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == "Machine" })
	if i < 0 {
		return nil, nil
	}
	var machine clusterv1.Machine
	err := p.client.Get(t.Context(), client.ObjectKey{Namespace: o.Namespace, Name: o.OwnerReferences[i].Name}, &machine)
	if err != nil || machine.Spec.Bootstrap.DataSecretName == nil {
		return nil, err
	}
	var secret corev1.Secret
	err = p.client.Get(t.Context(), client.ObjectKey{Namespace: o.Namespace, Name: *machine.Spec.Bootstrap.DataSecretName}, &secret)
	if format := string(secret.Data["format"]); err == nil && format != "cloud-config" {
		t.Fatalf("the bootstrap data has the format %q", format)
	}
	return secret.Data["value"], err
}
