package components

import (
	"errors"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A component is one of OpenShift's own. Each calls the API server as itself, and serves one port.
type component struct {
	port  workload.PortID
	usual int32
	after string
	// service, if set, is what the port is published as.
	service v1beta1.ServiceType
	// add supplies what is the component's own.
	add func(c cluster, w *workload.Workload, p *workload.Process) error
}

func (o component) name() string { return o.port.Workload }

func (o component) identity(suffix string) pki.Identity {
	return pki.Identity(o.name() + suffix)
}

func (o component) build() plan.Component {
	return plan.Component{
		Wanted: func(spec *v1beta1.HostedControlPlaneSpec) bool {
			return slices.Contains(componentNames(spec), o.name())
		},
		Needs: func(spec *v1beta1.HostedControlPlaneSpec) workload.Needs {
			l := workload.Listener{PortID: o.port, Usual: o.usual}
			if o.service != "" {
				l.Publish = plan.Publishing(spec, o.service)
			}
			return workload.Needs{Listeners: []workload.Listener{l}}
		},
		Certificates: o.certificates,
		Workload:     o.workload,
	}
}

func (o component) certificates(c plan.Cluster) []pki.Request {
	requests := []pki.Request{
		{Identity: o.identity(""), Authority: pki.ComponentCA, User: openshift.User(o.name()), AtLeast: plan.MinClientLifetime},
		{Identity: o.identity("-serving"), Authority: pki.ServingCA, Hosts: []string{c.Topology.Internal[o.port].Host}},
	}
	if serving := &requests[1]; o.service != "" {
		serving.Hosts = append(serving.Hosts, c.Topology.Hosts(o.port)...)
		serving.Hosts = append(serving.Hosts, c.OwnAddress(o.port).Host)
	} else if slices.Contains(aggregated(c.Spec), o.name()) {
		serving.Hosts = append(serving.Hosts, openshift.Aggregated(o.name()).ServerName())
		if plan.ManagesEtcd(c.Spec) {
			requests = append(requests, pki.Request{Identity: etcdIdentity(o.name()), Authority: pki.EtcdCA, User: o.name()})
		}
	}
	return requests
}

func (o component) workload(c plan.Cluster) (workload.Workload, error) {
	// One part of these components looks for a kubeconfig's files beside it, and another in the working directory.
	files, err := c.ClientFilesIn(o.identity(""), "/proc/self/cwd/"+workload.File(""))
	files["serving.pem"] = c.Certificate(o.identity("-serving"))
	files["client-ca.crt"] = workload.Reloaded(c.PKI.Trust(pki.ComponentCA, pki.AdminCA))
	w := workload.Workload{Name: o.name(), After: []string{o.after}, Ports: []workload.Port{c.Port(o.port)}, Files: files}
	p := workload.Process{
		Name:    o.name(),
		Program: c.Program(o.name()),
		Command: []string{"start"},
		Flags:   workload.Flags{},
		Env:     scratchAsTemp(),
		Ready:   &workload.Probe{Port: o.port.Port, Path: "/healthz", TLS: true},
		Live:    &workload.Probe{Port: o.port.Port, Path: "/healthz", TLS: true},
		// They hold no state, and would wait a minute for each open watch.
		StopGrace: 2 * time.Second,
	}
	err = errors.Join(err, o.add(cluster{c}, &w, &p))
	w.Processes = []workload.Process{p}
	return w, err
}

// scratchAsTemp is for the components that write a file as they start. A pod has no other directory for that.
func scratchAsTemp() map[string]string { return map[string]string{"TMPDIR": workload.SocketDir} }

func controlPlaneKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: "openshiftcontrolplane.config.openshift.io/v1", Kind: kind}
}

type keyPair struct {
	Cert string `json:"certFile,omitempty"`
	Key  string `json:"keyFile,omitempty"`
}

type namedKeyPair struct {
	keyPair `json:",inline"`
	Names   []string `json:"names,omitempty"`
}

type servingInfo struct {
	keyPair     `json:",inline"`
	BindAddress string         `json:"bindAddress"`
	ClientCA    string         `json:"clientCA,omitempty"`
	Named       []namedKeyPair `json:"namedCertificates,omitempty"`
	MinTLS      string         `json:"minTLSVersion"`
	Ciphers     []string       `json:"cipherSuites,omitempty"`
}

// servingInfo has paths as at gives them: some components look for files beside their config, and others in their working
// directory.
func (c cluster) servingInfo(port workload.PortID, at func(name string) string) (servingInfo, error) {
	profile, err := clusterspec.TLSProfile(c.Spec.APIServer().TLSSecurityProfile)
	return servingInfo{
		keyPair:     keyPair{at("serving.pem"), at("serving.pem")},
		BindAddress: c.ListenAddress(port).String(),
		ClientCA:    at("client-ca.crt"),
		MinTLS:      profile.MinVersion,
		Ciphers:     profile.Ciphers,
	}, err
}

func besideConfig(name string) string { return name }

type kubeClientConfig struct {
	Kubeconfig string `json:"kubeConfig"`
}

// addDelegation has an aggregated server take the API server's word for who is calling, and ask it what they may do.
func (c cluster) addDelegation(w *workload.Workload, p *workload.Process) {
	w.Ports[0].Callers = []string{v1beta1.KubeAPIServer}
	w.Files["front-proxy-ca.crt"] = workload.Reloaded(c.PKI.Trust(pki.FrontProxyCA))
	maps.Copy(p.Flags, plan.FrontProxyFlags())
	maps.Copy(p.Flags, workload.Flags{
		"authentication-kubeconfig":  workload.File(plan.KubeconfigFile),
		"authorization-kubeconfig":   workload.File(plan.KubeconfigFile),
		"authentication-skip-lookup": workload.Bool(true),
		"client-ca-file":             workload.File("client-ca.crt"),
	})
	p.Ready.Path, p.Live.Path = "/readyz", "/livez?exclude=etcd"
	c.Confine(p)
}

func etcdIdentity(program string) pki.Identity { return pki.Identity(program + "-etcd-client") }

// openShiftStorage adds an aggregated server's way to etcd.
func (c cluster) openShiftStorage(w *workload.Workload) (endpoint, prefix string) {
	endpoint = c.AddEtcdClient(w.Files, etcdIdentity(w.Name))
	if !plan.ManagesEtcd(c.Spec) {
		prefix, w.Outbound = c.SharedEtcdPrefix(), true
	}
	return endpoint, prefix + "/openshift.io"
}

type imagePolicy struct {
	InternalRegistry   string               `json:"internalRegistryHostname,omitempty"`
	ExternalRegistries []string             `json:"externalRegistryHostnames,omitempty"`
	AllowedForImport   []openshift.Registry `json:"allowedRegistriesForImport,omitempty"`
	TrustedCA          string               `json:"additionalTrustedCA,omitempty"`
}
