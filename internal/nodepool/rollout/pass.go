package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A pass looks once at all of one cluster's nodes. Each write names the version that it saw, so a
// cache that is behind only costs another pass.
type pass struct {
	Records
	Reserved Reserved
	// pools, nodes and claims are by the pool's and the node's name.
	pools  map[string]Pool
	nodes  map[string]*corev1.Node
	claims map[string]*corev1.ConfigMap
	tokens []*corev1.Secret
	// registrations are by the node's name too.
	registrations map[string]*corev1.ConfigMap

	failure error
	// again says that something is left which no watch would tell of.
	again bool
}

func newPass(records Records, reserved Reserved, pools map[string]Pool, nodes []*corev1.Node,
	tokens []*corev1.Secret, claims, registrations []*corev1.ConfigMap) *pass {
	p := &pass{Records: records, Reserved: reserved, pools: map[string]Pool{}, nodes: map[string]*corev1.Node{}, claims: map[string]*corev1.ConfigMap{}, tokens: tokens}
	for _, pool := range pools {
		p.pools[pool.Name] = pool
	}
	for _, node := range nodes {
		p.nodes[node.Name] = node
	}
	for _, claim := range claims {
		p.claims[claim.Annotations[nameKey]] = claim
	}
	p.registrations = map[string]*corev1.ConfigMap{}
	for _, r := range registrations {
		p.registrations[readRegistration(r.Data).node] = r
	}
	return p
}

// note goes on past a failure. One that only means a race, or an API server that is restarting, is no news.
func (p *pass) note(err error) {
	if client.IgnoreNotFound(err) == nil {
		return
	}
	_, away := errors.AsType[*url.Error](err)
	if p.again = true; !away && !errors.Is(err, errNotYet) && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && p.failure == nil {
		p.failure = err
	}
}

func (p *pass) run(ctx context.Context, requests []*certificatesv1.CertificateSigningRequest) map[string]Report {
	for _, csr := range requests {
		p.note(p.approve(ctx, csr))
	}
	p.keepRegistrations(ctx, requests, time.Now())
	arrivals, members := p.sweepTokens(ctx), map[string][]*corev1.Node{}
	for _, name := range slices.Sorted(maps.Keys(p.claims)) {
		claim := p.claims[name]
		if node := p.nodes[name]; node != nil {
			members[claim.Annotations[poolKey]] = append(members[claim.Annotations[poolKey]], node)
		} else if !slices.ContainsFunc(p.tokens, func(t *corev1.Secret) bool { return t.Name == claim.Annotations[tokenKey] }) {
			_, err := p.Taken(ctx, name)
			p.note(err)
		}
	}
	reports := map[string]Report{}
	for name, pool := range p.pools {
		reports[name] = Report{Of: pool, Arrivals: arrivals[name], Nodes: p.tend(ctx, pool, members[name])}
	}
	for name, report := range reports {
		if p.failure != nil {
			report.Failure = p.failure.Error()
			reports[name] = report
		}
	}
	return reports
}

// sweepTokens deletes those that have done their work, and returns the others by pool.
func (p *pass) sweepTokens(ctx context.Context) map[string][]Arrival {
	arrivals := map[string][]Arrival{}
	for _, token := range p.tokens {
		pool, name := token.Annotations[poolKey], cmp.Or(token.Annotations[nameKey], token.Annotations[hintKey])
		claim, node := p.claims[name], p.nodes[name]
		// A machine that fetched twice joins with one of its tokens.
		joined := claim != nil && node != nil && (claim.Annotations[tokenKey] == token.Name || token.CreationTimestamp.Before(&node.CreationTimestamp))
		if joined || p.pools[pool].Remove {
			p.note(p.Records.tokens().Delete(ctx, token.Name, metav1.DeleteOptions{}))
		}
		if !joined {
			arrivals[pool] = append(arrivals[pool], Arrival{Name: name, Since: token.CreationTimestamp.Time, Refusal: token.Annotations[refusalKey]})
		}
	}
	return arrivals
}

// tend takes each of a pool's nodes one step further.
func (p *pass) tend(ctx context.Context, pool Pool, nodes []*corev1.Node) (reports []Node) {
	turns := whoseTurn(pool, nodes)
	for _, node := range nodes {
		report := Node{
			Name: node.Name, KubeletVersion: node.Status.NodeInfo.KubeletVersion, Unready: Unready(node),
			Hash: node.Annotations[ignition.CurrentAnnotation], Refusal: p.claims[node.Name].Annotations[refusalKey], Failure: node.Annotations[ignition.FailureAnnotation],
		}
		report.ProviderID, report.Since = node.Spec.ProviderID, readiness(node).LastTransitionTime.Time
		if want, machine := node.DeepCopy(), pool.Machines.of(node.Name); !pool.Paused && pool.Machines.lost(node.Name) {
			p.note(p.Dismiss(ctx, node.Name))
		} else if !pool.Paused {
			mark(want, pool)
			if want.Spec.ProviderID = cmp.Or(want.Spec.ProviderID, machine.ProviderID); machine.Leaving {
				report.Updating = p.retire(ctx, pool, want)
				report.Drained = report.Updating == ""
			} else {
				report.Updating = p.update(ctx, pool, want, slices.Contains(turns, node.Name))
			}
			p.note(p.write(ctx, node, want))
		}
		reports = append(reports, report)
	}
	return reports
}

func (p *pass) write(ctx context.Context, was, want *corev1.Node) error {
	if equality.Semantic.DeepEqual(was, want) {
		return nil
	}
	patch, err := client.MergeFromWithOptions(was, client.MergeFromWithOptimisticLock{}).Data(want)
	if err == nil {
		_, err = p.API.CoreV1().Nodes().Patch(ctx, was.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "hangar"})
	}
	return err
}

func readiness(node *corev1.Node) corev1.NodeCondition {
	if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady }); i >= 0 {
		return node.Status.Conditions[i]
	}
	return corev1.NodeCondition{Message: "its kubelet has not reported", LastTransitionTime: node.CreationTimestamp}
}

// Unready says why a node is not Ready, or "".
func Unready(node *corev1.Node) string {
	if c := readiness(node); c.Status != corev1.ConditionTrue {
		return fmt.Sprintf("%.300s", cmp.Or(c.Message, "its kubelet does not say why"))
	}
	return ""
}

// marksAnnotation remembers which labels and taints are the pool's, so that others' are left alone.
const marksAnnotation = "hangar.dev/pool-marks"

type marks struct {
	Labels []string       `json:"labels,omitempty"`
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// mark gives a node its pool's labels and taints, and takes away those that the pool has dropped.
func mark(node *corev1.Node, pool Pool) {
	var old marks
	_ = json.Unmarshal([]byte(node.Annotations[marksAnnotation]), &old) // none yet
	for _, key := range old.Labels {
		delete(node.Labels, key)
	}
	for key, value := range pool.Labels {
		metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		same := func(other corev1.Taint) bool { return t.MatchTaint(&other) }
		if i := slices.IndexFunc(pool.Taints, same); i >= 0 {
			return pool.Taints[i].Value != t.Value
		}
		return slices.ContainsFunc(old.Taints, same)
	})
	for _, t := range pool.Taints {
		if !slices.ContainsFunc(node.Spec.Taints, func(other corev1.Taint) bool { return t.MatchTaint(&other) }) {
			node.Spec.Taints = append(node.Spec.Taints, t)
		}
	}
	now, _ := json.Marshal(marks{slices.Sorted(maps.Keys(pool.Labels)), pool.Taints})
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, marksAnnotation, string(now))
}
