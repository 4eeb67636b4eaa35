package nodepool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/nodepool/machines"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
	"github.com/hangar-project/hangar/internal/platform"
)

// A platform has no watch, so it is polled: quickly while it builds a server.
const pollBuilding, pollIdle = time.Second, 15 * time.Second

// A target is a pool's place on its platform. It is a copy, which tasks may read.
type target struct {
	provisioner platform.Provisioner
	cluster     platform.Cluster
	pool        platform.Pool
}

func (t target) digest() string { return platform.Digest(t.cluster, t.pool) }

// call signs in, and works on the pool's servers.
func (t target) call(ctx context.Context, work func(platform.Servers) error) error {
	return platform.WhileProgressing(ctx, func() error {
		servers, err := platform.OpenPool(ctx, t.provisioner, t.cluster, t.pool)
		if err != nil {
			return err
		}
		return work(servers)
	})
}

// An inventory sets a pool's Machines beside their servers and their Nodes.
type inventory struct {
	// members are the oldest first.
	members []member
	// listed says that the platform has answered about the present spec, or else failure why not.
	listed  bool
	failure platform.Fault
	// complete says that it has answered since the Machines last changed, and that each server has its Machine or is
	// among the strays. Only then may Machines be created or deleted.
	complete bool
	// strays says of each server that cannot be adopted why not.
	strays []string
}

// A member is a Machine with its server and its Node, each of which may be nil.
type member struct {
	*hangarv1.Machine
	server *platform.Server
	node   *rollout.Node
	// gone says that the platform was asked for this very server, and has none.
	gone bool
}

func (m member) joined() bool {
	return m.Status.Joined || m.node != nil || m.server != nil && m.server.Joined
}

// provisioned is the condition that the Machine controller writes, or the zero one.
func (m member) provisioned() metav1.Condition {
	if c := meta.FindStatusCondition(m.Status.Conditions, hangarv1.ServerProvisioned); c != nil {
		return *c
	}
	return metav1.Condition{}
}

func (m member) created() time.Time {
	if m.server != nil {
		return m.server.Created
	}
	return m.CreationTimestamp.Time
}

// nodeProviderID is what a machine's Node gets, or "" while that is not known.
func (s *scope) nodeProviderID(m member) string {
	switch {
	case !s.traits.OwnProviderIDs:
		return m.Spec.ProviderID
	case m.server != nil:
		return m.server.NodeProviderID
	}
	return ""
}

func (m member) facts() machines.Machine {
	facts := machines.Machine{
		Name:     m.Name,
		Doomed:   m.gone,
		Joined:   m.joined(),
		Deleting: m.DeletionTimestamp != nil,
		Drained:  m.provisioned().Reason == v1beta1.ReasonDeleting,
	}
	if m.server != nil {
		facts.Created = m.server.Created
		facts.Fault = m.server.Fault
		facts.Doomed = m.server.Deleting || m.server.Leaving
		facts.Outdated = m.server.OtherTemplate || m.server.OtherConfig
	}
	if m.node != nil {
		facts.Node = &machines.Node{Ready: m.node.Unready == "", Since: m.node.Since}
	}
	return facts
}

// A listing is the platform's answer.
type listing struct {
	// Revision names the Machines and Nodes that there were before the question, and Asked has their provider IDs.
	Revision string
	Asked    []string
	Servers  []platform.Server
}

func (s *scope) listMachines(ctx context.Context) ([]hangarv1.Machine, error) {
	var list hangarv1.MachineList
	err := s.client.List(ctx, &list, client.InNamespace(s.pool.Namespace), client.MatchingFields{byPool: s.pool.Name})
	return slices.DeleteFunc(list.Items, func(m hangarv1.Machine) bool {
		return m.Spec.ClusterName != s.pool.Spec.ClusterName
	}), err
}

// takeInventory also adopts. It does so during a pause too, since a Machine is only a record until it is deleted.
func (s *scope) takeInventory(ctx context.Context, t target, nodes []rollout.Node) (inventory, error) {
	objects, err := s.listMachines(ctx)
	if err != nil {
		return inventory{}, err
	}
	result, current := s.listServers(t, objects, nodes)
	found := inventory{listed: result.Done, failure: platform.FaultOf(result.Err), complete: current}
	// An older answer may have a server whose Machine has just deleted it.
	if current {
		adopted, strays, err := s.adopt(ctx, objects, result.Value.Servers, nodes)
		if err != nil {
			return inventory{}, err
		}
		objects = append(objects, adopted...)
		found.strays = strays
		found.complete = len(adopted) == 0
	}
	for i := range objects {
		found.members = append(found.members, memberOf(&objects[i], result.Value, nodes))
	}
	slices.SortFunc(found.members, func(a, b member) int {
		return cmp.Or(a.created().Compare(b.created()), cmp.Compare(a.Name, b.Name))
	})
	return found, nil
}

// listServers also reports whether the answer is about just these Machines and Nodes.
func (s *scope) listServers(t target, objects []hangarv1.Machine, nodes []rollout.Node) (async.Result[listing], bool) {
	names := sets.New[string]()
	ids := sets.New[string]()
	period := pollIdle
	for _, m := range objects {
		names.Insert(m.Name + " " + m.Spec.ProviderID)
		ids.Insert(m.Spec.ProviderID)
		if m.Spec.ProviderID != "" && m.Status.Phase == v1beta1.MachineProvisioning {
			period = pollBuilding
		}
	}
	for _, node := range nodes {
		ids.Insert(node.ProviderID)
	}
	// Before there were Machines, this was the only record.
	for _, m := range s.pool.Status.Hangar.Machines {
		ids.Insert(m.ProviderID)
	}
	question := listing{Asked: sets.List(ids.Delete(""))}
	question.Revision = platform.Digest(sets.List(names), question.Asked)
	result := async.Do(s.tasks, async.Task[listing]{
		Name:     "list servers",
		Input:    fmt.Sprint(t.digest(), s.pool.Generation),
		Revision: fmt.Sprint(question.Revision, period),
		Period:   period,
		MaxRetry: platform.MaxRetry,
		Run: func(ctx context.Context, _ func(listing)) (listing, error) {
			answer := question
			err := t.call(ctx, func(servers platform.Servers) (err error) {
				answer.Servers, err = servers.List(ctx, question.Asked)
				return err
			})
			if err != nil {
				return listing{}, err
			}
			return answer, nil
		},
	})
	return result, result.Done && result.Value.Revision == question.Revision
}

func standsFor(m *hangarv1.Machine, server platform.Server) bool {
	return m.Name == server.Name && (m.Spec.ProviderID == "" || m.Spec.ProviderID == server.ProviderID)
}

func memberOf(object *hangarv1.Machine, answer listing, nodes []rollout.Node) member {
	m := member{Machine: object}
	if i := slices.IndexFunc(answer.Servers, func(server platform.Server) bool { return standsFor(object, server) }); i >= 0 {
		m.server = &answer.Servers[i]
	}
	if i := slices.IndexFunc(nodes, func(node rollout.Node) bool { return node.Name == object.Name }); i >= 0 {
		m.node = &nodes[i]
	}
	listed := slices.ContainsFunc(answer.Servers, func(server platform.Server) bool {
		return server.ProviderID == object.Spec.ProviderID
	})
	m.gone = !listed && slices.Contains(answer.Asked, object.Spec.ProviderID)
	return m
}

// adopt creates a Machine for each server that has none. It does the same for a Node whose server is gone, as a
// restore may bring back, so that such a Node is deleted like any other.
func (s *scope) adopt(
	ctx context.Context, have []hangarv1.Machine, servers []platform.Server, nodes []rollout.Node,
) (adopted []hangarv1.Machine, strays []string, _ error) {
	candidates := slices.Clone(servers)
	for _, node := range nodes {
		hasServer := slices.ContainsFunc(servers, func(server platform.Server) bool { return server.Name == node.Name })
		hasMachine := slices.ContainsFunc(have, func(m hangarv1.Machine) bool { return m.Name == node.Name })
		if !hasServer && !hasMachine && node.ProviderID != "" && node.Unready != "" {
			candidates = append(candidates, platform.Server{Name: node.Name, ProviderID: node.ProviderID})
		}
	}
	for _, server := range candidates {
		if slices.ContainsFunc(have, func(m hangarv1.Machine) bool { return standsFor(&m, server) }) {
			continue
		}
		m := s.newMachine(server.Name, server.ProviderID)
		err := s.client.Create(ctx, m)
		switch {
		case apierrors.IsAlreadyExists(err):
			strays = append(strays,
				fmt.Sprintf("the server %s has the name of another Machine, %s", server.ProviderID, server.Name))
		case apierrors.IsInvalid(err):
			strays = append(strays,
				fmt.Sprintf("the server %s has a name that no Machine can have, %.100q", server.ProviderID, server.Name))
		case err != nil:
			return nil, nil, fmt.Errorf("adopting the server %s: %w", server.Name, err)
		default:
			log.FromContext(ctx).Info("Adopted a server", "machine", m.Name, "providerID", server.ProviderID)
			adopted = append(adopted, *m)
		}
	}
	return adopted, strays, nil
}

func (s *scope) newMachine(name, providerID string) *hangarv1.Machine {
	m := &hangarv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.pool.Namespace, Name: name, Finalizers: []string{v1beta1.Finalizer}},
		Spec: hangarv1.MachineSpec{
			ClusterName: s.pool.Spec.ClusterName, NodePoolName: s.pool.Name, ProviderID: providerID,
		},
	}
	if len(validation.IsValidLabelValue(s.pool.Name)) == 0 {
		m.Labels = map[string]string{v1beta1.NodePoolLabel: s.pool.Name}
	}
	return m
}
