// Package metrics tells Prometheus of each cluster. All but etcd's size is read from the objects at each
// scrape, so a restart of the operator loses nothing and a deleted cluster leaves nothing.
package metrics

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
)

// Stores remembers how full each control plane's etcd was when it last ran.
type Stores struct{ byID sync.Map }

// Set records a measurement.
func (s *Stores) Set(id string, usage etcd.Usage) { s.byID.Store(id, usage) }

// Forget is for a control plane that is gone.
func (s *Stores) Forget(id string) { s.byID.Delete(id) }

// Backups says when a cluster's newest backup was taken, and when its schedule has or had the next. Either may be zero.
type Backups func(context.Context, *v1beta1.HostedCluster) (last, due time.Time, err error)

// Collector implements prometheus.Collector.
type Collector struct {
	Clusters client.Reader
	Stores   *Stores
	Backups  Backups
}

// Describe announces nothing, since what there is depends on the clusters.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect gives the metrics of every cluster.
func (c Collector) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var clusters v1beta1.HostedClusterList
	err := c.Clusters.List(ctx, &clusters, client.UnsafeDisableDeepCopy)
	for _, hc := range clusters.Items {
		g := gauges{to, &hc}
		g.state()
		g.timings()
		last, due, backupErr := c.Backups(ctx, &hc)
		g.moment("backup_last_success", "When the data of the newest whole backup was taken.", last)
		g.moment("backup_due", "When the schedule has, or had, the next backup.", due)
		if usage, known := c.Stores.byID.Load(hc.Status.Hangar.ID); known {
			g.store(usage.(etcd.Usage))
		}
		err = errors.Join(err, backupErr)
	}
	if err != nil {
		to <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
}

// gauges are those of one cluster.
type gauges struct {
	to chan<- prometheus.Metric
	hc *v1beta1.HostedCluster
}

// put takes further labels as name, value. The cluster's have a prefix, since a scrape adds the operator's own namespace.
func (g gauges) put(name, help string, value float64, more ...string) {
	labels := prometheus.Labels{"cluster_namespace": g.hc.Namespace, "cluster_name": g.hc.Name}
	for pair := range slices.Chunk(more, 2) {
		labels[pair[0]] = pair[1]
	}
	g.to <- prometheus.MustNewConstMetric(prometheus.NewDesc("hangar_cluster_"+name, help, nil, labels), prometheus.GaugeValue, value)
}

func (g gauges) moment(name, help string, t time.Time) {
	if !t.IsZero() {
		g.put(name+"_timestamp_seconds", help, float64(t.Unix()))
	}
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (g gauges) state() {
	status := &g.hc.Status
	var version string
	if running := status.Hangar.Running; running != nil {
		version = running.Release.Version
	}
	g.put("info", "The release that the control plane runs.", 1, "version", version)
	for _, kind := range []string{v1beta1.Available, v1beta1.Degraded, v1beta1.Progressing, v1beta1.Asleep} {
		g.put("condition", "1 if the condition is true.", truth(meta.IsStatusConditionTrue(status.Conditions, kind)), "condition", kind)
	}
	for _, c := range status.Hangar.Components {
		g.put("component_ready", "1 if the component runs in full strength.", truth(c.State == v1beta1.ComponentReady), "component", c.Name)
		g.put("component_restarts", "How often the component has ended unasked.", float64(c.Restarts), "component", c.Name)
	}
	g.moment("certificate_expiry", "When the first of the control plane's certificates expires, unless it is renewed.", status.Hangar.Keys.CertificatesExpire.Time)
	g.put("certificate_lifetime_seconds", "How long those certificates last.", plan.Lifetime(&g.hc.Spec.Hangar).Seconds())
	g.moment("ca_expiry", "When the first of the cluster's CAs expires.", status.Hangar.Keys.AuthoritiesExpire.Time)
	if deleted := g.hc.DeletionTimestamp; deleted != nil {
		g.moment("deletion", "When the deletion was asked for.", deleted.Time)
	}
}

func (g gauges) timings() {
	status := &g.hc.Status
	if first := status.Hangar.FirstAvailable; !first.IsZero() {
		g.put("time_to_available_seconds", "From the cluster's creation until it was first available.", first.Sub(g.hc.CreationTimestamp.Time).Seconds())
	}
	if u, v := status.Hangar.Upgrade, status.ControlPlaneVersion; u != nil && u.Stage == v1beta1.UpgradeCompleted && v != nil && len(v.History) > 0 {
		g.put("upgrade_duration_seconds", "How long the latest upgrade of the control plane took, if it was completed.", u.Since.Sub(v.History[0].StartedTime.Time).Seconds())
	}
}

func (g gauges) store(u etcd.Usage) {
	g.put("etcd_size_bytes", "The size of etcd's store, which counts against its quota.", float64(u.Size))
	g.put("etcd_in_use_bytes", "How much of that holds data.", float64(u.InUse))
	g.put("etcd_quota_bytes", "The size at which etcd stops taking writes.", float64(u.Quota))
}
