package kube

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/daemon/egress"
)

// managementPeriod is how often the management cluster's ranges are listed. A watch would cache every Node.
const managementPeriod = 5 * time.Minute

// listManagement returns the ranges of the management cluster's nodes, pods and Services that pass for public ones,
// and those that were called private.
func listManagement(ctx context.Context, api client.Reader, private []netip.Prefix) ([]netip.Prefix, error) {
	var nodes corev1.NodeList
	if err := api.List(ctx, &nodes); err != nil {
		return nil, fmt.Errorf("listing the management cluster's nodes: %w", err)
	}
	var services networkingv1.ServiceCIDRList
	// The kind is served from Kubernetes 1.33.
	if err := api.List(ctx, &services); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing the management cluster's ServiceCIDRs: %w", err)
	}
	var cidrs []string
	var found []netip.Prefix
	for _, node := range nodes.Items {
		cidrs = append(cidrs, node.Spec.PodCIDRs...)
		for _, a := range node.Status.Addresses {
			if address, err := netip.ParseAddr(a.Address); err == nil {
				found = append(found, netip.PrefixFrom(address, address.BitLen()))
			}
		}
	}
	for _, s := range services.Items {
		cidrs = append(cidrs, s.Spec.CIDRs...)
	}
	for _, cidr := range cidrs {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			found = append(found, prefix)
		}
	}
	found = slices.DeleteFunc(found, func(p netip.Prefix) bool { return !egress.IsPublic(p.Addr()) })
	found = append(found, private...)
	slices.SortFunc(found, netip.Prefix.Compare)
	return slices.Compact(found), nil
}

// management returns those ranges as they were last listed.
func (r *Runtime) management(ctx context.Context) ([]netip.Prefix, error) {
	if known := r.ranges.Load(); known != nil {
		return *known, nil
	}
	ranges, err := listManagement(ctx, r.live, r.Private)
	if err != nil {
		return nil, err
	}
	r.ranges.Store(&ranges)
	return ranges, nil
}

// watchManagement reports every plane when the ranges change, until ctx ends.
func (r *Runtime) watchManagement(ctx context.Context, changed func(id string)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		ranges, err := listManagement(ctx, r.live, r.Private)
		if err != nil {
			klog.ErrorS(err, "keeping the management cluster's ranges as they were")
			return
		}
		if known := r.ranges.Swap(&ranges); known == nil || slices.Equal(*known, ranges) {
			return
		}
		var deployments appsv1.DeploymentList
		_ = r.cache.List(ctx, &deployments, client.UnsafeDisableDeepCopy) // it fails only once ctx has ended
		for _, d := range deployments.Items {
			changed(d.Labels[PlaneLabel])
		}
	}, managementPeriod)
}
