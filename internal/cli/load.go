package cli

import (
	"context"
	"encoding/json"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/console"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/runtime/kube"
)

type loads = map[string]console.Load

// loadMeter measures control planes from outside, so that none is woken or kept awake. What it cannot read is left out.
func (m *management) loadMeter(namespace string) func(context.Context) loads {
	if m.home != "" {
		return (&processMeter{home: m.home}).measure
	}
	return func(ctx context.Context) loads {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		found := loads{}
		if namespace == "" {
			m.addPodLoads(ctx, "", found)
			return found
		}
		var clusters v1beta1.HostedClusterList
		_ = m.List(ctx, &clusters, client.InNamespace(namespace))
		for _, hc := range clusters.Items {
			if status := hc.Status.Hangar; len(status.Components) > 0 && status.Power.State != v1beta1.PowerAsleep {
				m.addPodLoads(ctx, "/namespaces/"+status.Namespace, found)
			}
		}
		return found
	}
}

func (m *management) addPodLoads(ctx context.Context, scope string, to loads) {
	core, err := corev1client.NewForConfig(m.config)
	if err != nil {
		return
	}
	var metrics struct {
		Items []struct {
			Metadata   metav1.ObjectMeta
			Containers []struct{ Usage corev1.ResourceList }
		}
	}
	body, err := core.RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1", scope, "pods").
		SetHeader("Accept", "application/json").Param("labelSelector", kube.PlaneLabel).DoRaw(ctx)
	if err != nil || json.Unmarshal(body, &metrics) != nil {
		return
	}
	for _, pod := range metrics.Items {
		id := pod.Metadata.Labels[kube.PlaneLabel]
		for _, c := range pod.Containers {
			to[id] = console.Load{Memory: to[id].Memory + c.Usage.Memory().Value(), Millicores: to[id].Millicores + c.Usage.Cpu().MilliValue()}
		}
	}
}

// A processMeter counts private memory, since clusters share their binaries.
type processMeter struct {
	home home.Home
	// cpu has each process's seconds at the last reading.
	cpu  map[int]float64
	last time.Time
}

func (p *processMeter) measure(context.Context) loads {
	before, elapsed := p.cpu, time.Since(p.last).Seconds()
	p.cpu, p.last = map[int]float64{}, time.Now()
	found := loads{}
	ids, _ := supervisor.PlaneIDs(p.home)
	for _, id := range ids {
		report, _ := supervisor.Reports(p.home).Get(id)
		if report == nil {
			continue
		}
		for _, process := range report.Processes {
			proc, err := procfs.NewProc(process.PID)
			if err != nil {
				continue
			}
			stat, statErr := proc.Stat()
			status, statusErr := proc.NewStatus()
			if statErr != nil || statusErr != nil {
				continue
			}
			p.cpu[process.PID] = stat.CPUTime()
			if used, known := before[process.PID]; known {
				found[id] = console.Load{
					Memory:     found[id].Memory + int64(status.RssAnon),
					Millicores: found[id].Millicores + int64(1000*(stat.CPUTime()-used)/elapsed),
				}
			}
		}
	}
	return found
}
