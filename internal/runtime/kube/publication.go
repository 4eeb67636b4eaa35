package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// The annotations of a Service that publishes ports.
const (
	// strategyAnnotation is on each such Service.
	strategyAnnotation = "hangar.dev/published-by"
	// hostAnnotation keeps a host that Hangar chose from changing.
	hostAnnotation = "hangar.dev/host"
	// chosenAnnotation says that Hangar did choose, and has the Revision of the default by which it did.
	chosenAnnotation = "hangar.dev/default-revision"
	// addressesAnnotation lists all that the Service serves, as servedAddresses.
	addressesAnnotation = "hangar.dev/addresses"
	// guardAnnotation has the ranges that the pods' guard lets in.
	guardAnnotation = "hangar.dev/guard"
)

// A servedAddress leads to the port of that name.
type servedAddress struct {
	Name    string           `json:"name"`
	Address workload.Address `json:"address"`
	Probe   bool             `json:"probe,omitempty"`
}

// addressesOf returns false for a Service that was made before they were recorded.
func addressesOf(s *corev1.Service) (addresses []servedAddress, recorded bool) {
	err := json.Unmarshal([]byte(s.Annotations[addressesAnnotation]), &addresses)
	return addresses, err == nil
}

func strategyOf(s *corev1.Service) v1beta1.PublishingStrategyType {
	return v1beta1.PublishingStrategyType(s.Annotations[strategyAnnotation])
}

func portOf(s *corev1.Service, name string) workload.PortID {
	return workload.PortID{Workload: s.Spec.Selector[workloadLabel], Port: name}
}

// nodePortOf is the one that a Service was given, even if somebody has changed it since.
func nodePortOf(s *corev1.Service) int32 {
	if addresses, _ := addressesOf(s); len(addresses) > 0 {
		return addresses[0].Address.Port
	}
	if len(s.Spec.Ports) == 0 {
		return 0
	}
	return s.Spec.Ports[0].NodePort
}

func chosenAt(s *corev1.Service) string {
	if _, recorded := addressesOf(s); !recorded {
		return "0" // its cluster's strategy was immutable, and so is the one that it was made for
	}
	return s.Annotations[chosenAnnotation]
}

func servesAddress(s *corev1.Service, port workload.PortID, address workload.Address) bool {
	addresses, recorded := addressesOf(s)
	if !strings.HasPrefix(s.Name, port.Workload+"-") {
		return false
	}
	if !recorded {
		return slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool {
			return p.Name == port.Port && (strategyOf(s) != v1beta1.NodePort || p.NodePort == address.Port)
		})
	}
	return slices.ContainsFunc(addresses, func(a servedAddress) bool { return a.Name == port.Port && a.Address == address })
}

// publishedServices are in the order of their names.
func (r *Runtime) publishedServices(ctx context.Context, plane runtime.Plane) ([]corev1.Service, error) {
	var all corev1.ServiceList
	err := r.list(ctx, plane, &all)
	slices.SortFunc(all.Items, func(a, b corev1.Service) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(all.Items, func(s corev1.Service) bool { return strategyOf(&s) == "" }), err
}

// A publication is one Service that publishes ports. A change of strategy gets a new one beside the old.
type publication struct {
	name     string
	strategy v1beta1.PublishingStrategyType
	// host is empty if it is up to a balancer or a router.
	host string
	// chosen is the value of chosenAnnotation.
	chosen string
	// nodePort is the one that the user named, or 0.
	nodePort int32
	// stored is nil until the Service is made.
	stored *corev1.Service
	// wanted are the ports that are to be published here, and kept the further addresses that are served.
	wanted []workload.Listener
	kept   []keptAddress
}

type keptAddress struct {
	workload.Listener
	address workload.Address
}

// listeners are all the ports of the Service.
func (p *publication) listeners() []workload.Listener {
	all := slices.Clone(p.wanted)
	for _, k := range p.kept {
		if !slices.ContainsFunc(all, func(l workload.Listener) bool { return l.PortID == k.PortID }) {
			all = append(all, k.Listener)
		}
	}
	return all
}

// publications decides which Services there have to be. A port for which none can be chosen yet is left out, and
// pending says why.
func (r *Runtime) publications(
	ctx context.Context, plane runtime.Plane, listeners []workload.Listener,
) (all []*publication, pending, err error) {
	stored, err := r.publishedServices(ctx, plane)
	if err != nil {
		return nil, nil, err
	}
	for _, l := range listeners {
		if len(all) > 0 && all[0].canShare(l) {
			all[0].wanted = append(all[0].wanted, l)
			continue
		}
		p, err := r.choose(ctx, plane, l, stored)
		switch {
		case isUnavailable(err):
			pending = err
		case err != nil:
			return nil, nil, err
		default:
			all = append(all, p)
		}
	}
	for _, l := range listeners {
		for _, address := range l.Publish.Keep {
			all = keep(all, stored, keptAddress{l, address})
		}
	}
	return all, pending, nil
}

// canShare reports whether a port goes onto this balancer, which costs money and has ports to spare.
func (p *publication) canShare(l workload.Listener) bool {
	ownStrategy := l.Publish.Strategy.Type != "" && !l.Publish.Borrowed
	return p.strategy == v1beta1.LoadBalancer && !ownStrategy && p.wanted[0].Workload == l.Workload
}

// keep adds an address to the publication of the Service that serves it, if one does.
func keep(all []*publication, stored []corev1.Service, k keptAddress) []*publication {
	i := slices.IndexFunc(stored, func(s corev1.Service) bool { return servesAddress(&s, k.PortID, k.address) })
	if i < 0 {
		return all
	}
	s := &stored[i]
	for _, p := range all {
		if p.name == s.Name {
			p.kept = append(p.kept, k)
			return all
		}
	}
	return append(all, &publication{
		name:     s.Name,
		strategy: strategyOf(s),
		host:     s.Annotations[hostAnnotation],
		chosen:   chosenAt(s),
		stored:   s,
		kept:     []keptAddress{k},
	})
}

// choose settles how a port is published, and by which Service.
func (r *Runtime) choose(
	ctx context.Context, plane runtime.Plane, l workload.Listener, stored []corev1.Service,
) (*publication, error) {
	base := l.Workload + "-" + l.Port
	numbered := regexp.MustCompile("^" + regexp.QuoteMeta(base) + `(-\d+)?$`)
	own := slices.DeleteFunc(slices.Clone(stored), func(s corev1.Service) bool { return !numbered.MatchString(s.Name) })

	// If several would do, it is the one in use.
	inUse := slices.IndexFunc(own, func(s corev1.Service) bool {
		return len(l.Publish.Keep) > 0 && servesAddress(&s, l.PortID, l.Publish.Keep[0])
	})
	if inUse > 0 {
		own[0], own[inUse] = own[inUse], own[0]
	}

	p := asked(l)
	if p.strategy == "" || p.strategy == v1beta1.Route && p.host == "" {
		if err := r.fillIn(ctx, plane, p, own); err != nil {
			return nil, err
		}
	}
	for i, s := range own {
		if strategyOf(&s) == p.strategy && (p.nodePort == 0 || p.nodePort == nodePortOf(&s)) {
			p.name, p.stored = s.Name, &own[i]
			return p, nil
		}
	}
	p.name = base
	for n := 2; slices.ContainsFunc(own, func(s corev1.Service) bool { return s.Name == p.name }); n++ {
		p.name = fmt.Sprint(base, "-", n)
	}
	return p, nil
}

// asked has what the user named.
func asked(l workload.Listener) *publication {
	strategy := l.Publish.Strategy
	p := &publication{strategy: strategy.Type, wanted: []workload.Listener{l}}
	switch {
	case strategy.NodePort != nil:
		p.host = strategy.NodePort.Address
		p.nodePort = strategy.NodePort.Port
		return p
	case strategy.LoadBalancer != nil:
		p.host = string(strategy.LoadBalancer.Hostname)
	case strategy.Route != nil:
		p.host = strings.ToLower(string(strategy.Route.Hostname))
	}
	// The name itself leads to another port. This one lies under the same wildcard.
	if p.host != "" && l.Publish.Borrowed {
		p.host = l.Port + "-" + p.host
	}
	return p
}

// fillIn chooses what the user left open: as before, unless the default's revision has changed.
func (r *Runtime) fillIn(ctx context.Context, plane runtime.Plane, p *publication, own []corev1.Service) (err error) {
	p.chosen = strconv.Itoa(r.Addressing.Revision)
	for _, s := range own {
		if chosenAt(&s) == p.chosen && (p.strategy == "" || p.strategy == strategyOf(&s)) {
			p.strategy = strategyOf(&s)
			p.host = s.Annotations[hostAnnotation]
			return nil
		}
	}
	if p.strategy == "" {
		p.strategy, p.host, err = r.Addressing.Default(ctx, r.live, r.routes)
	}
	switch {
	case errors.Is(err, ErrNoDefaultAddress):
		return &runtime.Pending{Overdue: true, Message: err.Error() + ", or set spec.services"}
	case err != nil || p.strategy != v1beta1.Route:
		return err
	case r.Addressing.GatewayDomain != "":
		p.host = p.wanted[0].Port + "-" + plane.ID + "." + r.Addressing.GatewayDomain
	case !r.routes:
		return &runtime.Pending{
			Overdue: true,
			Message: "a Route needs a host name, and the management side has no domain to make one in\n" +
				"  run `hangar install --gateway-domain DOMAIN`, or set route.hostname in spec.services",
		}
	}
	return nil
}

// isUnavailable reports whether an error says no more than that an address cannot be had now.
func isUnavailable(err error) bool {
	_, pending := errors.AsType[*runtime.Pending](err)
	return pending || errors.Is(err, runtime.ErrAddressTaken)
}
