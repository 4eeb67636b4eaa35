// Package components plans what OpenShift adds to a control plane, one file for each component.
package components

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A cluster is one with an OpenShift release.
type cluster struct{ plan.Cluster }

// Extension returns OpenShift's part of a control plane.
func Extension(spec *v1beta1.HostedControlPlaneSpec) plan.Extension {
	extension := plan.Extension{
		APIServers:      []plan.Component{openShiftAPIServer(), oauthAPIServer()},
		Others:          []plan.Component{oauthServer(), clusterPolicyController(), openShiftControllerManager(), routeControllerManager()},
		APIClients:      componentNames(spec),
		NetworkOperator: true,
		ConfigureAPIServer: func(c plan.Cluster, w *workload.Workload) error {
			return cluster{c}.configureAPIServer(w)
		},
		ConfigureControllerManager: func(c plan.Cluster, p *workload.Process, files workload.Files) error {
			return cluster{c}.configureControllerManager(p, files)
		},
		PackageServer: plan.Route{
			ServerName: openshift.PackageServer.ServerName(), ServiceAddress: openshift.PackageServer.Dialled().String(),
		},
	}
	for _, name := range aggregated(spec) {
		server := plan.AggregatedServer{Name: name, ServiceAddress: openshift.Aggregated(name).Dialled().String()}
		extension.Aggregated = append(extension.Aggregated, server)
	}
	if usesOAuth(spec) {
		extension.Webhooks = []workload.PortID{plan.HTTPSPort(v1beta1.OAuthAPIServer)}
		extension.APIServerCertificates = []pki.Request{
			{Identity: pki.Authenticator, Authority: pki.ComponentCA, User: authenticatorUser, AtLeast: plan.MinClientLifetime},
		}
	}
	return extension
}

// configureControllerManager passes a configuration. Even an empty one has the garbage collector leave OpenShift's
// tokens, and its stand-ins for other kinds, alone.
func (c cluster) configureControllerManager(p *workload.Process, files workload.Files) error {
	var config struct {
		metav1.TypeMeta `json:",inline"`
		ServiceCA       keyPair `json:"serviceServingCert,omitzero"`
	}
	config.APIVersion, config.Kind = "kubecontrolplane.config.openshift.io/v1", "KubeControllerManagerConfig"
	if ca := c.observed().ServiceCA; ca != "" {
		config.ServiceCA.Cert = "service-ca.crt"
		files[config.ServiceCA.Cert] = workload.Static([]byte(ca))
	}
	path, err := plan.AddJSON(files, plan.ConfigFile, config)
	p.Flags["openshift-config"] = path
	return err
}

func (c cluster) observed() openshift.Observed { return openshift.ReadObserved(c.Observed) }

func usesOAuth(spec *v1beta1.HostedControlPlaneSpec) bool {
	return spec.Hangar.Release.Has(v1beta1.OAuthServer) && clusterspec.WantsOAuth(&spec.ClusterSettings)
}

// componentNames lists those that a cluster runs.
func componentNames(spec *v1beta1.HostedControlPlaneSpec) (names []string) {
	if usesOAuth(spec) {
		names = []string{v1beta1.OAuthAPIServer, v1beta1.OAuthServer}
	}
	if spec.Hangar.Release.Has(v1beta1.RouteControllerManager) {
		names = append(names, v1beta1.RouteControllerManager)
	}
	return append(names, v1beta1.OpenShiftAPIServer, v1beta1.ClusterPolicyController, v1beta1.OpenShiftControllerManager)
}

// aggregated names those of them that the API server passes requests on to, and that keep objects in etcd.
func aggregated(spec *v1beta1.HostedControlPlaneSpec) []string {
	return slices.DeleteFunc(componentNames(spec), func(name string) bool { return openshift.Groups()[name] == nil })
}

func (c cluster) settings() openshift.Settings {
	settings, _ := openshift.ReadSettings(c.Spec.Configuration) // a spec that is wrong never gets here
	settings.Ingress.Domain = cmp.Or(settings.Ingress.Domain, "apps."+c.domain())
	return settings
}

func (c cluster) operatorSettings() openshift.OperatorSettings {
	settings, _ := openshift.ReadOperatorSettings(&c.Spec.ClusterSettings) // a spec that is wrong never gets here
	return settings
}

// domain stands in for a missing one with a name that public DNS will never have.
func (c cluster) domain() string { return cmp.Or(c.Spec.Hangar.Domain, c.Spec.ClusterID+".internal") }

// internalRegistry is the host of the cluster's own image registry, or "".
func (c cluster) internalRegistry() string {
	if !c.HasCapability(openshift.ImageRegistry) {
		return ""
	}
	return "image-registry.openshift-image-registry.svc:5000"
}
