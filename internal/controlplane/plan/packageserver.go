package plan

import (
	"maps"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func packagesPort() workload.PortID { return olmPort("packages") }

// runsWholeOLM reports whether the release has all of OpenShift's OLM.
func (c Cluster) runsWholeOLM() bool {
	return c.RunsOLM() && c.Spec.Hangar.Release.Has(v1beta1.PackageServer) && c.Release.Has(v1beta1.PackageServer)
}

// RunsPackageServer is false where that cannot be given a file at the path of a pod's token. Whatever its flags say, it
// waits for one before it serves, and then does not use it.
func (c Cluster) RunsPackageServer() bool { return c.runsWholeOLM() && c.Topology.PlacesFiles }

// completeOLM has OLM's workload list the catalogs' packages, and report in ClusterOperators. That is also how an
// installed operator objects to an upgrade.
func (c Cluster) completeOLM(w *workload.Workload) error {
	reportsAs := map[string]string{v1beta1.OLMOperator: v1beta1.OLM, v1beta1.CatalogOperator: v1beta1.OLM + "-catalog"}
	var env map[string]string
	for _, p := range w.Processes {
		if name := reportsAs[p.Name]; name != "" {
			p.Flags["writeStatusName"] = name
			p.Env["RELEASE_VERSION"] = c.Release.Version
			env = maps.Clone(p.Env)
		}
	}
	if !c.RunsPackageServer() {
		return nil
	}
	env["KUBERNETES_SERVICE_HOST"], env["KUBERNETES_SERVICE_PORT"] = "unused.invalid", "443"
	w.Files["unused-token"] = workload.Reloaded([]byte("unused"))
	flags, err := c.ServingFlags(packagesPort())
	maps.Copy(flags, FrontProxyFlags())
	maps.Copy(flags, workload.Flags{
		"global-namespace":           release.OLMCatalogNamespace,
		"kubeconfig":                 workload.File(KubeconfigFile),
		"authentication-kubeconfig":  workload.File(KubeconfigFile),
		"authorization-kubeconfig":   workload.File(KubeconfigFile),
		"authentication-skip-lookup": workload.Bool(true),
	})
	w.Files["front-proxy-ca.crt"] = workload.Reloaded(c.PKI.Trust(pki.FrontProxyCA))
	w.Ports = append(w.Ports, c.Port(packagesPort(), v1beta1.KubeAPIServer))
	w.Processes = append(w.Processes, workload.Process{
		Name:       v1beta1.PackageServer,
		Program:    c.Program(v1beta1.PackageServer),
		Flags:      flags,
		Env:        env,
		FixedFiles: map[string]string{"/var/run/secrets/kubernetes.io/serviceaccount/token": "unused-token"},
		Ready:      &workload.Probe{Port: packagesPort().Port, Path: "/healthz", TLS: true},
		StopGrace:  2 * time.Second,
	})
	return err
}
