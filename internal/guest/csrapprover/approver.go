// Package csrapprover decides which machine may be which node of a hosted cluster. It mints bootstrap tokens, answers
// kubelets' certificate signing requests, and keeps a deleted node from registering again.
package csrapprover

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
)

// A Pool says which machines may join it.
type Pool struct {
	// Closed admits no machine, and revokes the tokens that have not been used.
	Closed bool
	// Machines is nil where they are the user's own.
	Machines *Machines
}

// A Membership lists who has joined a pool, and who is about to.
type Membership struct {
	Members  []Member
	Arrivals []Arrival
}

// A Member is a node that Hangar let join.
type Member struct {
	// Node must not be changed.
	Node *corev1.Node
	// Denial says why its last request for a serving certificate was denied.
	Denial string
}

// An Arrival has fetched the configuration, and has not joined.
type Arrival struct {
	// Name is empty if the machine has not given one.
	Name  string
	Since time.Time
	// Denial says why its request for a certificate was denied.
	Denial string
}

// An Approver works for one cluster, from one goroutine.
type Approver struct {
	Records
	reserved Reserved

	nodes         cache.Lister[corev1.Node]
	requests      cache.Lister[certificatesv1.CertificateSigningRequest]
	tokens        cache.Lister[corev1.Secret]
	claims        cache.Lister[corev1.ConfigMap]
	registrations cache.Lister[corev1.ConfigMap]
	policy        enforced
	binding       enforced
}

// New returns an approver whose informers run until ctx ends, and notify changed.
func New(ctx context.Context, cluster *cache.Cluster, reserved Reserved, changed async.Signal) (*Approver, error) {
	core := corev1.SchemeGroupVersion
	admission := admissionv1.SchemeGroupVersion
	labelled := func(resource, label string) cache.Query {
		return cache.Query{Resource: core.WithResource(resource), Namespace: metav1.NamespaceSystem, LabelSelector: label}
	}
	named := func(resource string) cache.Query {
		return cache.Query{Resource: admission.WithResource(resource), FieldSelector: "metadata.name=" + registrationPolicy}
	}
	requests := cache.Query{Resource: certificatesv1.SchemeGroupVersion.WithResource("certificatesigningrequests")}

	a := &Approver{reserved: reserved}
	var errs [8]error
	a.Records, errs[0] = RecordsOf(cluster)
	a.nodes, errs[1] = cache.Watch[corev1.Node](ctx, cluster, cache.Query{Resource: core.WithResource("nodes")}, changed)
	a.requests, errs[2] = cache.Watch[certificatesv1.CertificateSigningRequest](ctx, cluster, requests, changed)
	a.tokens, errs[3] = cache.Watch[corev1.Secret](ctx, cluster, labelled("secrets", recordLabel), changed)
	a.claims, errs[4] = cache.Watch[corev1.ConfigMap](ctx, cluster, labelled("configmaps", recordLabel), changed)
	a.registrations, errs[5] = cache.Watch[corev1.ConfigMap](ctx, cluster, labelled("configmaps", registrationLabel), changed)
	a.policy.live, errs[6] = cache.WatchMetadata(ctx, cluster, named("validatingadmissionpolicies"), changed)
	a.binding.live, errs[7] = cache.WatchMetadata(ctx, cluster, named("validatingadmissionpolicybindings"), changed)
	return a, errors.Join(errs[:]...)
}

// Synced reports whether Reconcile may be called.
func (a *Approver) Synced() bool {
	return a.nodes.Synced() && a.requests.Synced() && a.tokens.Synced() && a.claims.Synced() && a.registrations.Synced()
}

// A pass is one Reconcile. Each write names the version that it saw, so an informer that is behind only costs
// another pass.
type pass struct {
	Records
	reserved Reserved
	now      time.Time
	pools    map[string]Pool
	tokens   []*corev1.Secret
	// These are by the node's name.
	nodes                 map[string]*corev1.Node
	claims, registrations map[string]*corev1.ConfigMap

	errs []error
}

// Reconcile answers the open requests and updates the records. Pools and memberships are by the pool's name. It goes
// on past a failure, and returns each.
func (a *Approver) Reconcile(ctx context.Context, pools map[string]Pool, now time.Time) (map[string]Membership, []error) {
	p := a.observe(pools, now)
	if len(p.claims)+len(p.registrations) > 0 {
		p.collect(a.enforceRegistrations(ctx))
	}
	p.restoreClaims(ctx)
	requests := a.requests.List()
	for _, csr := range requests {
		p.collect(p.answer(ctx, csr))
	}
	p.syncRegistrations(ctx, requests)
	memberships := map[string]Membership{}
	p.sweepTokens(ctx, memberships)
	p.sweepClaims(ctx, memberships)
	return memberships, p.errs
}

func (a *Approver) observe(pools map[string]Pool, now time.Time) *pass {
	p := &pass{
		Records:       a.Records,
		reserved:      a.reserved,
		now:           now,
		pools:         pools,
		nodes:         map[string]*corev1.Node{},
		claims:        map[string]*corev1.ConfigMap{},
		registrations: map[string]*corev1.ConfigMap{},
	}
	for _, node := range a.nodes.List() {
		p.nodes[node.Name] = node
	}
	p.tokens = a.tokens.List()
	for _, claim := range a.claims.List() {
		p.claims[claim.Annotations[nameKey]] = claim
	}
	for _, stored := range a.registrations.List() {
		p.registrations[readRegistration(stored.Data).node] = stored
	}
	return p
}

func (p *pass) collect(err error) {
	if err != nil {
		p.errs = append(p.errs, err)
	}
}

func (p *pass) hasToken(name string) bool {
	return slices.ContainsFunc(p.tokens, func(token *corev1.Secret) bool { return token.Name == name })
}

// sweepTokens deletes those that have done their work, and lists the others as arrivals.
func (p *pass) sweepTokens(ctx context.Context, memberships map[string]Membership) {
	for _, token := range p.tokens {
		pool := token.Annotations[poolKey]
		name := cmp.Or(token.Annotations[nameKey], token.Annotations[hintKey])
		joined := p.hasJoined(name, token)
		if joined || p.pools[pool].Closed {
			p.collect(p.secrets().Delete(ctx, token.Name, metav1.DeleteOptions{}))
		}
		if joined {
			continue
		}
		m := memberships[pool]
		arrival := Arrival{Name: name, Since: token.CreationTimestamp.Time, Denial: token.Annotations[denialKey]}
		m.Arrivals = append(m.Arrivals, arrival)
		memberships[pool] = m
	}
}

// hasJoined reports whether a token's machine has. One that fetched twice joins with only one of its tokens.
func (p *pass) hasJoined(name string, token *corev1.Secret) bool {
	claim, node := p.claims[name], p.nodes[name]
	if claim == nil || node == nil {
		return false
	}
	return claim.Annotations[tokenKey] == token.Name || token.CreationTimestamp.Before(&node.CreationTimestamp)
}

// sweepClaims frees the names that have neither a Node nor a token, and lists the Nodes as members.
func (p *pass) sweepClaims(ctx context.Context, memberships map[string]Membership) {
	for _, name := range slices.Sorted(maps.Keys(p.claims)) {
		claim := p.claims[name].Annotations
		if node := p.nodes[name]; node != nil {
			m := memberships[claim[poolKey]]
			m.Members = append(m.Members, Member{Node: node, Denial: claim[denialKey]})
			memberships[claim[poolKey]] = m
		} else if !p.hasToken(claim[tokenKey]) {
			_, err := p.Taken(ctx, name)
			p.collect(err)
		}
	}
}
