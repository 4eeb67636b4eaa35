package workers

import (
	"net"
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

func TestAClusterWithOnlyIPv6(t *testing.T) {
	Long(t)
	lab.Require(t)
	w := newWorld(t, lab.Host6, []string{Kubernetes}, "--cluster-cidr=fd01::/48", "--service-cidr=fd02::/112")
	w.joinBoth(t)
	w.podsWork(t)
	w.overIPv6(t)
	w.wayBack(t)
}

func (w *world) overIPv6(t *testing.T) {
	Contains(t, w.guest.OK(t, "get", "nodes", "-o=jsonpath={.items[*].status.addresses}"), w.machines[0].Address6, w.machines[1].Address6)
	for from, to := range map[string]string{"left": "right", "right": "left"} {
		w.guest.Apply(t, "{apiVersion: v1, kind: Service, metadata: {name: "+to+"6}, spec: {ipFamilies: [IPv6], selector: {app: "+to+
			"}, ports: [{port: 80, targetPort: 8080}]}}")
		own := strings.Fields(w.guest.OK(t, "get", "pods", "-l=app="+from, "-o=jsonpath={.items[0].status.podIPs[*].ip}"))
		w.eventually(t, " sees ["+own[len(own)-1]+"]:", "exec", "deploy/"+from, "--", "probe", "get", "http://"+to+"6")
	}
}

const published = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: published}
spec:
  selector: {matchLabels: {app: published}}
  template:
    metadata: {labels: {app: published}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: app, image: ` + lab.ProbeImage + `, args: [serve], ports: [{containerPort: 8080, hostPort: 82}]}]
`

func (w *world) hostPorts(t *testing.T) {
	w.guest.Apply(t, published)
	w.guest.OK(t, "rollout", "status", "daemonset/published", "--timeout=3m")
	for _, m := range w.machines {
		pod := w.guest.OK(t, "get", "pods", "-l=app=published", "--field-selector=spec.nodeName="+m.Name, "-o=jsonpath={.items[0].metadata.name}")
		for _, address := range []string{m.Address, m.Address6} {
			for _, client := range []string{"deploy/left", "deploy/right", pod} {
				w.eventually(t, pod+" sees", "exec", client, "--", "probe", "get", "http://"+net.JoinHostPort(address, "82"))
			}
		}
		Contains(t, m.Run(t, "", "busybox", "wget", "-qO-", "http://127.0.0.1:82").OK(t), pod)
	}
	Contains(t, w.machines[1].Run(t, "", "iptables-save").OK(t), "HANGAR-PORTS")
	w.guest.OK(t, "delete", "daemonset/published")
	Eventually(t, func() error {
		return w.machines[1].Command("", "sh", "-c", "! { iptables-save; ip6tables-save; } | grep 'HANGAR-PORTS\\|veth'").Run()
	})
}
