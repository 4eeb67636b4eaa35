package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/fleet"
)

// A summary is a cluster at a glance.
type summary struct {
	*v1beta1.HostedCluster
	State, Message, Version string
	// Memory is 0 if that is not known.
	Memory int64
}

func (c *console) summarize(hc *v1beta1.HostedCluster) summary {
	s := summary{HostedCluster: hc, Version: fleet.Version(hc)}
	s.State, s.Message = fleet.Summarize(hc)
	if recent := c.history.of(hc.Status.Hangar.ID); len(recent) > 0 {
		s.Memory = recent[len(recent)-1].Memory
	}
	return s
}

type clusterList struct {
	Search, Selector, Fault string
	Total                   int
	// States counts the clusters that are shown.
	States   map[string]int
	Clusters []summary
}

func (c *console) listClusters(r *http.Request, v *view) error {
	all, version, err := c.clusters.read(r.Context())
	if err != nil {
		return err
	}
	list := clusterList{Search: r.FormValue("q"), Selector: r.FormValue("l"), Total: len(all), States: map[string]int{}}
	selector, err := labels.Parse(list.Selector)
	if err != nil {
		selector, list.Fault = labels.Nothing(), err.Error()
	}
	words := strings.Fields(strings.ToLower(list.Search))
	for _, hc := range all {
		s := c.summarize(hc)
		text := strings.ToLower(s.Namespace + "/" + s.Name + " " + s.State + " " + s.Version)
		lacks := func(word string) bool { return !strings.Contains(text, word) }
		if selector.Matches(labels.Set(s.Labels)) && !slices.ContainsFunc(words, lacks) {
			list.Clusters = append(list.Clusters, s)
			list.States[s.State]++
		}
	}
	// What needs a person comes first.
	rank := map[string]int{"Failed": -2, "Degraded": -1}
	slices.SortStableFunc(list.Clusters, func(a, b summary) int { return rank[a.State] - rank[b.State] })
	v.Title, v.Version, v.Jobs, v.Data = "Clusters", version, c.jobs.of(""), list
	return nil
}

// awaitChange answers when the list of clusters has changed, or its figures are due.
func (c *console) awaitChange(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*samplePeriod)
	defer cancel()
	time.Sleep(time.Second) // a burst of changes counts as one
	c.clusters.awaitChange(ctx, r.FormValue("version"))
	w.WriteHeader(http.StatusNoContent)
}

func keyOf(r *http.Request) client.ObjectKey {
	return client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
}

type clusterPage struct {
	summary
	Conditions []metav1.Condition
	Pools      []v1beta1.NodePool
	Backups    []hangarv1.Backup
	Events     []corev1.Event
	Charts     []chart
	// Unread says which parts are missing, and why.
	Unread []string
}

const shownEvents = 20

func (c *console) showCluster(r *http.Request, v *view) error {
	ctx, key := r.Context(), keyOf(r)
	v.Title, v.Jobs = key.Name, c.jobs.of(key.String())
	hc := &v1beta1.HostedCluster{}
	if err := c.Client.Get(ctx, key, hc); err != nil {
		return err
	}
	page := clusterPage{summary: c.summarize(hc), Charts: chartsOf(c.history.of(hc.Status.Hangar.ID))}
	page.Conditions = slices.DeleteFunc(hc.Status.Conditions, func(c metav1.Condition) bool { return !fleet.WorthShowing(c) })
	list := func(what, namespace string, into client.ObjectList, match ...client.ListOption) {
		if err := c.Client.List(ctx, into, append(match, client.InNamespace(namespace))...); err != nil {
			page.Unread = append(page.Unread, fmt.Sprintf("Its %s cannot be read: %v", what, err))
		}
	}
	var pools v1beta1.NodePoolList
	var backups hangarv1.BackupList
	var own, pods corev1.EventList
	list("pools", hc.Namespace, &pools)
	list("backups", hc.Namespace, &backups)
	list("events", hc.Namespace, &own, client.MatchingFields{"involvedObject.name": hc.Name})
	if plane := hc.Status.Hangar.Namespace; plane != "" && c.Pods {
		list("control plane's events", plane, &pods)
	}
	page.Pools = slices.DeleteFunc(pools.Items, func(p v1beta1.NodePool) bool { return p.Spec.ClusterName != hc.Name })
	page.Backups = slices.DeleteFunc(backups.Items, func(b hangarv1.Backup) bool { return b.Spec.ClusterName != hc.Name })
	slices.SortFunc(page.Backups, func(a, b hangarv1.Backup) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	events := slices.Concat(own.Items, pods.Items)
	for i, e := range events {
		events[i].LastTimestamp = cmp.Or(e.LastTimestamp, metav1.Time(e.EventTime), e.CreationTimestamp)
	}
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	page.Events = events[:min(len(events), shownEvents)]
	v.Data = page
	return nil
}

type logPage struct {
	client.ObjectKey
	Component, Text, Fault string
	Components             []string
}

func (c *console) showLog(r *http.Request, v *view) error {
	page := logPage{ObjectKey: keyOf(r), Component: cmp.Or(r.FormValue("component"), v1beta1.KubeAPIServer)}
	hc := &v1beta1.HostedCluster{}
	if err := c.Client.Get(r.Context(), page.ObjectKey, hc); err != nil {
		return err
	}
	page.Components = []string{v1beta1.Etcd, v1beta1.KubeAPIServer, v1beta1.KubeControllerManager, v1beta1.KubeScheduler}
	for _, component := range hc.Status.Hangar.Components {
		if name := plan.LogOf(component); !slices.Contains(page.Components, name) {
			page.Components = append(page.Components, name)
		}
	}
	var err error
	if page.Text, err = c.output(r.Context(), about(page.ObjectKey, "logs", "--tail=200", "--", page.Component)); err != nil {
		page.Fault = err.Error()
	}
	v.Title, v.Data = page.Name+": logs", page
	return nil
}
