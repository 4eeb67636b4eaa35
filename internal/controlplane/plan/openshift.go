package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

func isOpenShift(spec *v1beta1.HostedControlPlaneSpec) bool { return spec.Hangar.Release.IsOpenShift() }

// UsesOAuth reports whether people sign in at OpenShift's OAuth server.
func UsesOAuth(spec *v1beta1.HostedControlPlaneSpec) bool {
	return resolve.UsesOAuth(&spec.ClusterSettings, spec.Hangar.Release)
}

// openShiftPrograms names those that a cluster runs.
func openShiftPrograms(spec *v1beta1.HostedControlPlaneSpec) (names []string) {
	if UsesOAuth(spec) {
		names = []string{v1beta1.OAuthAPIServer, v1beta1.OAuthServer}
	}
	if isOpenShift(spec) {
		names = append(names, v1beta1.OpenShiftAPIServer, v1beta1.ClusterPolicyController, v1beta1.OpenShiftControllerManager)
	}
	return names
}

// aggregated names those of them that the API server passes requests on to, and that keep objects in etcd.
func aggregated(spec *v1beta1.HostedControlPlaneSpec) []string {
	return slices.DeleteFunc(openShiftPrograms(spec), func(name string) bool { return openshift.Groups()[name] == nil })
}

// An openShiftProgram is one of OpenShift's own. Each calls the API server as itself, and serves one port.
type openShiftProgram struct {
	port  workload.PortID
	usual int32
	after string
	// service, if set, is what the port is published as.
	service v1beta1.ServiceType
	// add supplies what is the program's own.
	add func(c Cluster, w *workload.Workload, p *workload.Process) error
}

const configFile = "config.json"

func (o openShiftProgram) name() string { return o.port.Workload }

func (o openShiftProgram) identity(suffix string) pki.Identity {
	return pki.Identity(o.name() + suffix)
}

func (o openShiftProgram) component() component {
	return component{
		wanted: func(spec *v1beta1.HostedControlPlaneSpec) bool {
			return slices.Contains(openShiftPrograms(spec), o.name())
		},
		needs: func(spec *v1beta1.HostedControlPlaneSpec) workload.Needs {
			l := workload.Listener{PortID: o.port, Usual: o.usual}
			if o.service != "" {
				l.Publish = publishing(spec, o.service)
			}
			return workload.Needs{Listeners: []workload.Listener{l}}
		},
		certificates: o.certificates,
		workload:     o.workload,
	}
}

func (o openShiftProgram) certificates(c Cluster) []pki.Request {
	requests := []pki.Request{
		{Identity: o.identity(""), Authority: pki.ComponentCA, User: openshift.User(o.name()), AtLeast: reloadedSlowly},
		{Identity: o.identity("-serving"), Authority: pki.ServingCA, Hosts: []string{c.Topology.Internal[o.port].Host}},
	}
	if serving := &requests[1]; o.service != "" {
		serving.Hosts = append(serving.Hosts, c.Topology.Published[o.port].Host, c.ownAddress(o.port).Host)
	} else if slices.Contains(aggregated(c.Spec), o.name()) {
		serving.Hosts = append(serving.Hosts, openshift.Aggregated(o.name()).ServerName())
		if managesEtcd(c.Spec) {
			requests = append(requests, pki.Request{Identity: etcdIdentity(o.name()), Authority: pki.EtcdCA, User: o.name()})
		}
	}
	return requests
}

func (o openShiftProgram) workload(c Cluster) (workload.Workload, error) {
	// One part of these programs looks for a kubeconfig's files beside it, and another in the working folder.
	files, err := c.clientFiles(o.identity(""), "/proc/self/cwd/"+workload.File(""))
	files["serving.pem"] = c.certificate(o.identity("-serving"))
	files["client-ca.crt"] = workload.Reloaded(c.PKI.Trust(pki.ComponentCA, pki.AdminCA))
	w := workload.Workload{Name: o.name(), After: []string{o.after}, Ports: []workload.Port{c.port(o.port)}, Files: files}
	p := workload.Process{
		Name: o.name(), Program: c.program(o.name()), Command: []string{"start"}, Flags: workload.Flags{}, Env: scratchAsTemp(),
		Ready: &workload.Probe{Port: o.port.Port, Path: "/healthz", TLS: true},
		Live:  &workload.Probe{Port: o.port.Port, Path: "/healthz", TLS: true},
		// They hold no state, and would wait a minute for each open watch.
		StopGrace: 2 * time.Second,
	}
	err = errors.Join(err, o.add(c, &w, &p))
	w.Processes = []workload.Process{p}
	return w, err
}

// scratchAsTemp is for the programs that write a file as they start. A pod has no other folder for that.
func scratchAsTemp() map[string]string { return map[string]string{"TMPDIR": workload.SocketDir} }

// ownAddress is where a process reaches a port of its own replica.
func (c Cluster) ownAddress(id workload.PortID) workload.Address {
	a := c.listenAddress(id)
	if net.ParseIP(a.Host).IsUnspecified() {
		a.Host = "127.0.0.1"
	}
	return a
}

// addJSON adds a file, and returns its path.
func addJSON(files workload.Files, name string, content any) (string, error) {
	data, err := json.MarshalIndent(content, "", "  ")
	files[name] = workload.Static(data)
	return workload.File(name), err
}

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

// servingInfo has paths as at gives them: some programs look for files beside their config, and others in their working folder.
func (c Cluster) servingInfo(port workload.PortID, at func(name string) string) (servingInfo, error) {
	profile, err := resolve.TLSProfile(c.Spec.APIServer().TLSSecurityProfile)
	return servingInfo{
		keyPair: keyPair{at("serving.pem"), at("serving.pem")}, BindAddress: c.listenAddress(port).String(), ClientCA: at("client-ca.crt"), MinTLS: profile.MinVersion, Ciphers: profile.Ciphers,
	}, err
}

func besideConfig(name string) string { return name }

type kubeClientConfig struct {
	Kubeconfig string `json:"kubeConfig"`
}

// addDelegation has an aggregated server take the API server's word for who is calling, and ask it what they may do.
func (c Cluster) addDelegation(w *workload.Workload, p *workload.Process) {
	w.Ports[0].Callers = []string{v1beta1.KubeAPIServer}
	w.Files["front-proxy-ca.crt"] = workload.Reloaded(c.PKI.Trust(pki.FrontProxyCA))
	maps.Copy(p.Flags, frontProxyFlags())
	maps.Copy(p.Flags, workload.Flags{
		"authentication-kubeconfig": workload.File(KubeconfigFile), "authorization-kubeconfig": workload.File(KubeconfigFile),
		"authentication-skip-lookup": workload.Bool(true), "client-ca-file": workload.File("client-ca.crt"),
	})
	p.Ready.Path, p.Live.Path = "/readyz", "/livez?exclude=etcd"
	c.confine(p)
}

func etcdIdentity(program string) pki.Identity { return pki.Identity(program + "-etcd-client") }

// openShiftStorage adds an aggregated server's way to etcd.
func (c Cluster) openShiftStorage(w *workload.Workload) (endpoint, prefix string) {
	endpoint = c.addEtcdClient(w.Files, etcdIdentity(w.Name))
	if !managesEtcd(c.Spec) {
		prefix, w.Outbound = c.ownPrefix(), true
	}
	return endpoint, prefix + "/openshift.io"
}

func (c Cluster) has(capability string) bool { return !slices.Contains(c.Disabled, capability) }

func (c Cluster) settings() openshift.Settings {
	settings, _ := openshift.ReadSettings(c.Spec.Configuration) // a spec that is wrong never gets here
	settings.Ingress.Domain = cmp.Or(settings.Ingress.Domain, "apps."+c.domain())
	return settings
}

// domain stands in for a missing one with a name that public DNS will never have.
func (c Cluster) domain() string { return cmp.Or(c.Spec.Hangar.Domain, c.Spec.ClusterID+".internal") }

// internalRegistry is the host of the cluster's own image registry, or "".
func (c Cluster) internalRegistry() string {
	if !c.has(openshift.ImageRegistry) {
		return ""
	}
	return "image-registry.openshift-image-registry.svc:5000"
}

type imagePolicy struct {
	InternalRegistry   string               `json:"internalRegistryHostname,omitempty"`
	ExternalRegistries []string             `json:"externalRegistryHostnames,omitempty"`
	AllowedForImport   []openshift.Registry `json:"allowedRegistriesForImport,omitempty"`
	TrustedCA          string               `json:"additionalTrustedCA,omitempty"`
}
