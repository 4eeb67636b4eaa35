package clusterapi

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/platform"
)

// What Hangar writes on one of Cluster API's Machines.
const (
	poolLabel          = "hangar.dev/pool-id"
	revisionAnnotation = "hangar.dev/template"
	configAnnotation   = "hangar.dev/config"
	markPrefix         = "hangar.dev/"

	providerPrefix = "clusterapi://"
)

// A pool implements platform.Servers.
type pool struct {
	*project
	platform.Pool
	// These are known after Prepare.
	wanted   template
	prepared machineTemplate
}

func (p *project) Pool(spec platform.Pool) platform.Servers { return &pool{project: p, Pool: spec} }

// id fits into a label, whatever the names.
func (p *pool) id() string { return platform.Digest(p.of.InfraID, p.Name)[:16] }

func (p *pool) meta(name string) metav1.ObjectMeta {
	meta := p.project.meta(name)
	meta.Labels[poolLabel] = p.id()
	return meta
}

func (p *pool) selector() []client.ListOption {
	return []client.ListOption{client.InNamespace(p.of.Namespace), client.MatchingLabels{poolLabel: p.id()}}
}

// Create makes the Machine first, so that all else can go with it.
func (p *pool) Create(ctx context.Context, name string, boot platform.Boot) (string, error) {
	if err := p.Prepare(ctx, nil); err != nil {
		return "", err
	}
	kind := schema.GroupKind{Group: p.wanted.kind.Group, Kind: strings.TrimSuffix(p.wanted.kind.Kind, "Template")}
	server, err := p.blank(ctx, kind)
	if err != nil {
		return "", p.explain("finding the kind "+kind.Kind, err)
	}
	machine := &clusterv1.Machine{ObjectMeta: p.meta(name), Spec: clusterv1.MachineSpec{
		ClusterName:       p.of.InfraID,
		Version:           "v" + p.Release.KubernetesVersion,
		FailureDomain:     p.wanted.failureDomain,
		Bootstrap:         clusterv1.Bootstrap{DataSecretName: new(name + "-bootstrap")},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: kind.Group, Kind: kind.Kind, Name: name},
	}}
	machine.Annotations[revisionAnnotation] = p.revision(p.wanted)
	machine.Annotations[configAnnotation] = p.Config
	// Hangar has drained the node by then.
	machine.Annotations[clusterv1.ExcludeNodeDrainingAnnotation] = "true"
	if err := p.create(ctx, machine); err != nil {
		return "", p.explain("making the Machine", err)
	}
	if err := p.writeUserData(ctx, machine, boot); err != nil {
		return "", p.explain("writing the user data", err)
	}
	if err := p.clone(ctx, machine, server); err != nil {
		return "", p.explain("making the "+kind.Kind, err)
	}
	return providerPrefix + name, nil
}

func (p *pool) writeUserData(ctx context.Context, machine *clusterv1.Machine, boot platform.Boot) error {
	var headers igntypes.HTTPHeaders
	format := p.Format
	if p.wanted.headersOnly {
		headers = append(headers, igntypes.HTTPHeader{Name: ignition.HostnameHeader, Value: new("true")})
		format = v1beta1.FormatIgnition
	}
	data, err := ignition.ForMachine(boot.Pointer, machine.Name, boot.TrustBundle, headers...)
	if err != nil {
		return err
	}
	if data, err = ignition.InFormat(data, format); err != nil {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: ownedBy(p.meta(*machine.Spec.Bootstrap.DataSecretName), "Machine", machine),
		Type:       clusterv1.ClusterSecretType,
		Data:       map[string][]byte{"value": data},
	}
	if !p.wanted.unlabelled {
		secret.Data["format"] = []byte(format)
	}
	return p.create(ctx, secret)
}

// clone makes the provider's machine from the template, as a MachineSet would.
func (p *pool) clone(ctx context.Context, machine *clusterv1.Machine, server *unstructured.Unstructured) error {
	from := p.prepared.Spec.Template
	meta := ownedBy(p.meta(machine.Name), "Machine", machine)
	meta.Labels = labels.Merge(from.Metadata.Labels, meta.Labels)
	meta.Annotations = labels.Merge(from.Metadata.Annotations, meta.Annotations)
	meta.Annotations[clusterv1.TemplateClonedFromNameAnnotation] = p.templateName(p.wanted)
	meta.Annotations[clusterv1.TemplateClonedFromGroupKindAnnotation] = p.wanted.kind.String()
	if err := fill(server, meta, from.Spec); err != nil {
		return err
	}
	return p.create(ctx, server)
}

func (p *pool) Delete(ctx context.Context, name, _ string) (bool, error) {
	var machine clusterv1.Machine
	err := p.client.Get(ctx, p.key(name), &machine)
	switch {
	case isAbsent(err), err == nil && machine.Labels[poolLabel] != p.id():
		return true, nil
	case err == nil && machine.DeletionTimestamp == nil:
		err = client.IgnoreNotFound(p.client.Delete(ctx, &machine))
	}
	return false, p.explain("deleting the Machine", err)
}

func (p *pool) List(ctx context.Context, _ []string) ([]platform.Server, error) {
	var machines clusterv1.MachineList
	err := p.client.List(ctx, &machines, p.selector()...)
	// Where Cluster API has never been, a pool can be deleted.
	if err != nil && (p.of.Made.ClusterAPI != "" || !isAbsent(err)) {
		return nil, p.explain("listing the Machines", err)
	}
	t, unknown := p.template(p.of, p.Pool)
	var servers []platform.Server
	for _, machine := range machines.Items {
		server := describe(&machine)
		server.OtherTemplate = unknown == nil && machine.Annotations[revisionAnnotation] != p.revision(t)
		server.OtherConfig = p.Config != "" && machine.Annotations[configAnnotation] != p.Config
		servers = append(servers, server)
	}
	slices.SortStableFunc(servers, func(a, b platform.Server) int { return a.Created.Compare(b.Created) })
	return servers, nil
}

func describe(machine *clusterv1.Machine) platform.Server {
	server := platform.Server{
		Name:           machine.Name,
		ProviderID:     providerPrefix + machine.Name,
		NodeProviderID: machine.Spec.ProviderID,
		Created:        machine.CreationTimestamp.Time,
		Building:       !ptr.Deref(machine.Status.Initialization.InfrastructureProvisioned, false),
		Deleting:       machine.DeletionTimestamp != nil,
		Joined:         machine.Annotations[markPrefix+string(platform.Joined)] != "",
		Leaving:        machine.Annotations[markPrefix+string(platform.Leaving)] != "",
		Progress:       messageOf(machine.Status.Conditions, clusterv1.InfrastructureReadyCondition),
	}
	for _, address := range machine.Status.Addresses {
		if ip, err := netip.ParseAddr(address.Address); err == nil {
			address.Address = ip.String()
		}
		if !slices.Contains(server.Addresses, address.Address) && address.Address != machine.Name {
			server.Addresses = append(server.Addresses, address.Address)
		}
	}
	if !server.Building && !server.Deleting && meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.InfrastructureReadyCondition) {
		server.Fault = "is not ready: " + server.Progress
	}
	return server
}

func (p *pool) Mark(ctx context.Context, server platform.Server, mark platform.Mark) error {
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: p.of.Namespace, Name: server.Name}}
	before := machine.DeepCopy()
	machine.Annotations = map[string]string{markPrefix + string(mark): "true"}
	return p.explain("marking the Machine", client.IgnoreNotFound(p.client.Patch(ctx, machine, client.MergeFrom(before))))
}
