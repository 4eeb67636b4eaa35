package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/internal/daemon/gateway"
	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A cluster's owner chooses the host that is probed. So a probe passes only if that leads to the owner's own cluster,
// and all failures look the same and take the same time: nothing is learnt of what else the operator can reach.

const (
	probePeriod = 30 * time.Second
	// probeTimeout is how long an address has to fail before it counts as unreachable.
	probeTimeout = 20 * time.Second

	// Results are annotations of the Service, so that they outlast the operator.
	probeManager     = "hangar-probe"
	resultPrefix     = "probe.hangar.dev/"
	resultReachable  = "Reachable"
	resultUnanswered = "Unanswered"
)

func resultKey(address workload.Address) string { return resultPrefix + digest(address.String()) }

// resetProbes drops the results of addresses that are no longer probed. Those of a Service from before there were
// probes count as reachable until one fails.
func (r *Runtime) resetProbes(ctx context.Context, stored *corev1.Service, served []servedAddress) error {
	_, recorded := addressesOf(stored)
	changed := stored.DeepCopy()
	maps.DeleteFunc(changed.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, resultPrefix) })
	for _, a := range served {
		key := resultKey(a.Address)
		if result := stored.Annotations[key]; a.Probe && result != "" {
			changed.Annotations[key] = result
		} else if a.Probe && !recorded {
			changed.Annotations[key] = resultReachable
		}
	}
	if maps.Equal(stored.Annotations, changed.Annotations) {
		return nil
	}
	return r.client.Patch(ctx, changed, client.MergeFrom(stored), client.FieldOwner(probeManager))
}

// A probeTarget is a published address, with the internal one that it should lead to.
type probeTarget struct {
	id                  string
	published, internal workload.Address
}

// keepProbing probes one of a Service's addresses for as long as each Observe asks for that.
func (r *Runtime) keepProbing(tasks *async.Tasks, service *corev1.Service, target probeTarget) {
	key := resultKey(target.published)
	result := service.Annotations[key]
	service = blank(service)
	async.Do(tasks, async.Task[struct{}]{
		Name:    service.Name + "/" + key,
		Input:   target.internal.String(),
		Timeout: async.NoTimeout,
		Run: async.Action(func(ctx context.Context) error {
			// An operator that starts does not dial all its clusters at once.
			if result == resultReachable {
				r.prober.pause(ctx)
			}
			for ctx.Err() == nil {
				if err := r.probeOnce(ctx, service, target); err != nil {
					return err
				}
			}
			return nil
		}),
	})
}

func (r *Runtime) probeOnce(ctx context.Context, service *corev1.Service, target probeTarget) error {
	result := resultUnanswered
	if r.prober.reaches(ctx, target) {
		result = resultReachable
	}
	key := resultKey(target.published)
	stored, found, err := find(ctx, r, service)
	if err != nil || ctx.Err() != nil {
		return err
	}
	if found && stored.Annotations[key] != result {
		log.FromContext(ctx).Info("probed a published address", "address", target.published.String(), "result", result)
		if err := r.annotate(ctx, stored, map[string]string{key: result}, client.FieldOwner(probeManager)); err != nil {
			return err
		}
	}
	if result == resultReachable {
		r.prober.pause(ctx)
	}
	return nil
}

type prober struct {
	dial            func(ctx context.Context, network, address string) (net.Conn, error)
	period, timeout time.Duration
}

func (p prober) pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(wait.Jitter(p.period, 0.3)):
	}
}

// reaches tries until the address leads to the control plane, or the timeout is over.
func (p prober) reaches(ctx context.Context, target probeTarget) bool {
	err := wait.PollUntilContextTimeout(ctx, p.timeout/40, p.timeout, true, func(ctx context.Context) (bool, error) {
		return p.attempt(ctx, target), nil
	})
	return err == nil
}

// attempt passes if the gateway answers for this control plane, or else if the certificate is the workload's own.
func (p prober) attempt(ctx context.Context, target probeTarget) bool {
	ctx, cancel := context.WithTimeout(ctx, p.timeout/5)
	defer cancel()
	protocol := gateway.ProbeProtocol(target.id)
	config := &tls.Config{
		ServerName:         target.published.Host,
		NextProtos:         []string{protocol, "http/1.1"},
		InsecureSkipVerify: true, //nolint:gosec // nothing is sent, and the certificates are compared
	}
	outside, err := p.handshake(ctx, target.published, config)
	if err != nil {
		return false
	}
	if outside.NegotiatedProtocol == protocol {
		return true
	}
	inside, err := p.handshake(ctx, target.internal, config)
	if err != nil {
		return false
	}
	certificate := outside.PeerCertificates[0]
	return certificate.Equal(inside.PeerCertificates[0]) && certificate.VerifyHostname(target.published.Host) == nil
}

func (p prober) handshake(ctx context.Context, at workload.Address, config *tls.Config) (tls.ConnectionState, error) {
	raw, err := p.dial(ctx, "tcp", at.String())
	if err != nil {
		return tls.ConnectionState{}, err
	}
	conn := tls.Client(raw, config)
	defer conn.Close()
	err = conn.HandshakeContext(ctx)
	return conn.ConnectionState(), err
}

// refuseLinkLocal keeps probes from a cloud's metadata service, whatever a name resolves to.
func refuseLinkLocal(_, resolved string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(resolved)
	if err != nil || slices.ContainsFunc(metadataRanges(), func(p netip.Prefix) bool {
		return p.Contains(to.Addr().Unmap().WithZone(""))
	}) {
		return errors.New("no cluster is published at such an address")
	}
	return nil
}
