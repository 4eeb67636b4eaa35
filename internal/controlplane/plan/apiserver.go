package plan

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// APIPort is the API server's port.
func APIPort() workload.PortID { return HTTPSPort(v1beta1.KubeAPIServer) }

// HTTPSPort is the port of a component that has only one.
func HTTPSPort(name string) workload.PortID { return workload.PortID{Workload: name, Port: "https"} }

const frontProxyUser = "front-proxy-client"

// Who an administrator's kubeconfig is for.
const (
	AdminUser  = "system:admin"
	AdminGroup = "system:masters"
)

// apiServer is the cluster's API.
func apiServer() Component {
	return Component{
		Needs: func(spec *v1beta1.HostedControlPlaneSpec) workload.Needs {
			publish := Publishing(spec, v1beta1.APIServerService)
			publish.Probe = true
			if name := string(spec.KubeAPIServerDNSName); name != "" {
				publish.Aliases = []string{name}
			}
			return workload.Needs{Listeners: []workload.Listener{{PortID: APIPort(), Usual: 6443, Publish: publish}}}
		},
		Certificates: func(c Cluster) []pki.Request {
			requests := []pki.Request{
				{Identity: pki.APIServer, Authority: pki.ServingCA, Hosts: c.APIHosts()},
				{
					Identity:  pki.APIServerToKubelet,
					Authority: pki.ComponentCA,
					User:      pki.APIServerUser,
					AtLeast:   MinClientLifetime,
				},
				{Identity: pki.FrontProxy, Authority: pki.FrontProxyCA, User: frontProxyUser, AtLeast: MinClientLifetime},
				{
					Identity:  pki.Admin,
					Authority: pki.AdminCA,
					User:      AdminUser,
					Groups:    []string{AdminGroup},
					AtLeast:   DefaultLifetime,
				},
				{Identity: pki.Operator, Authority: pki.ComponentCA, User: pki.OperatorUser, Groups: []string{AdminGroup}},
			}
			return append(requests, c.extension().APIServerCertificates...)
		},
		Workload: apiServerWorkload,
	}
}

// APIHosts are the API server's names and addresses.
func (c Cluster) APIHosts() []string {
	hosts := []string{
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local", "localhost",
		c.Networks().Advertised.Addr().String(),
		c.Topology.Internal[APIPort()].Host,
	}
	hosts = append(hosts, c.Topology.Hosts(APIPort())...)
	hosts = append(hosts, string(c.Spec.KubeAPIServerDNSName))
	for _, services := range c.Networks().Services {
		hosts = append(hosts, services.Addr().Next().String())
	}
	if domain := c.Spec.Hangar.Domain; domain != "" {
		hosts = append(hosts, "api."+domain)
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return host == "" })
}

// FrontProxyFlags say how the API server vouches for a caller. They need the file front-proxy-ca.crt.
func FrontProxyFlags() workload.Flags {
	return workload.Flags{
		"requestheader-client-ca-file":       workload.File("front-proxy-ca.crt"),
		"requestheader-allowed-names":        frontProxyUser,
		"requestheader-username-headers":     "X-Remote-User",
		"requestheader-group-headers":        "X-Remote-Group",
		"requestheader-extra-headers-prefix": "X-Remote-Extra-",
	}
}

func apiServerWorkload(c Cluster) (workload.Workload, error) {
	flags, err := c.kubernetesFlags(APIPort())
	maps.Copy(flags, FrontProxyFlags())
	maps.Copy(flags, workload.Flags{
		"advertise-address":        c.Networks().Advertised.Addr().String(),
		"service-cluster-ip-range": cidrs.Join(c.Networks().Services),
		// Pods do not reach the server at the port that it listens on, so it cannot publish itself.
		"endpoint-reconciler-type": "none",

		"client-ca-file":              workload.File("client-ca.crt"),
		"authorization-mode":          "Node,RBAC",
		"enable-admission-plugins":    "NodeRestriction",
		"enable-bootstrap-token-auth": workload.Bool(true),
		"allow-privileged":            workload.Bool(true),

		"kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
		"kubelet-certificate-authority":   workload.File("kubelet-ca.crt"),
		"kubelet-client-certificate":      workload.File("kubelet-client.pem"),
		"kubelet-client-key":              workload.File("kubelet-client.pem"),

		"proxy-client-cert-file": workload.File("front-proxy.pem"),
		"proxy-client-key-file":  workload.File("front-proxy.pem"),

		// Without this, one open watch holds up a stop for a minute.
		"shutdown-watch-termination-grace-period": "2s",
	})
	w := workload.Workload{
		Name:     v1beta1.KubeAPIServer,
		Outbound: true,
		Ports: []workload.Port{
			c.Port(APIPort(), c.apiClients()...),
		},
		Files: workload.Files{
			"serving.pem": c.Certificate(pki.APIServer),
			"client-ca.crt": workload.Reloaded(append(c.PKI.Trust(pki.ComponentCA, pki.AdminCA, pki.ClientRequestCA),
				c.Inputs.ClientCA...)),
			"kubelet-ca.crt":     workload.Static(c.PKI.Trust(pki.KubeletServingCA)),
			"kubelet-client.pem": c.Certificate(pki.APIServerToKubelet),
			"front-proxy-ca.crt": workload.Reloaded(c.PKI.Trust(pki.FrontProxyCA)),
			"front-proxy.pem":    c.Certificate(pki.FrontProxy),
		},
		Processes: []workload.Process{{
			Name:    v1beta1.KubeAPIServer,
			Program: c.Program(v1beta1.KubeAPIServer),
			Flags:   flags,
			Ready:   &workload.Probe{Port: "https", Path: "/readyz", TLS: true},
			// Restarting the API server does not bring etcd back.
			Live:      &workload.Probe{Port: "https", Path: "/livez?exclude=etcd", TLS: true},
			StopGrace: 10 * time.Second,
		}},
	}
	if pki.UsesKMS(c.PKI.Keyring) {
		// It serves without a new key that does not work, and with one that it has cached.
		w.Processes[0].Ready.Exclude("kms-providers")
	}
	if ManagesEtcd(c.Spec) {
		w.After = []string{v1beta1.Etcd}
	}
	for _, add := range []func(workload.Flags, workload.Files) error{
		c.addStorage, c.addEncryption, c.addTokens, c.addAuthentication, c.addServing, c.addAudit, c.addEgress,
	} {
		err = errors.Join(err, add(flags, w.Files))
	}
	c.addDiscovery(flags)
	if configure := c.extension().ConfigureAPIServer; configure != nil {
		err = errors.Join(err, configure(c, &w))
		return w, err
	}
	err = errors.Join(err, c.addAdmissionConfig(flags, w.Files))
	c.AddExtraArgs(w.Name, flags)
	return w, err
}

func (c Cluster) issuers() []string {
	return clusterspec.Issuers(&c.Spec.ClusterSettings, &c.Spec.Hangar.HangarSpec)
}

// addDiscovery sets what the API server says of itself. Left alone it would name its private port, which no client reaches.
func (c Cluster) addDiscovery(flags workload.Flags) {
	if published, ok := c.Topology.Published[APIPort()]; ok {
		flags["external-hostname"] = published.String()
	} else {
		flags["external-hostname"] = c.Topology.Internal[APIPort()].String()
	}
	flags["service-account-issuer"] = workload.Repeated(c.issuers()...)
	// Whoever can ask the issuer for its discovery document can also ask it for the keys.
	keysAt := strings.TrimSuffix(c.Spec.IssuerURL, "/")
	if !strings.HasPrefix(keysAt, "https://") {
		keysAt = "https://kubernetes.default.svc" // the API server would not start with another scheme
	}
	flags["service-account-jwks-uri"] = keysAt + "/openid/v1/jwks"
}

func (c Cluster) addStorage(flags workload.Flags, files workload.Files) error {
	// The prefix is OpenShift's, so that a snapshot means the same here and there.
	prefix := "/kubernetes.io"
	if !ManagesEtcd(c.Spec) {
		prefix = c.SharedEtcdPrefix()
	}
	maps.Copy(flags, EtcdFlags(c.AddEtcdClient(files, pki.APIServerToEtcd), prefix))
	return nil
}

// AddNamedCertificate adds the file of the spec's named certificate i, and returns its path.
func (c Cluster) AddNamedCertificate(files workload.Files, i int) (path string) {
	name := fmt.Sprintf("named-%d.pem", i)
	files[name] = workload.Reloaded(c.Inputs.NamedCertificates[i].PEM())
	return workload.File(name)
}

func (c Cluster) addServing(flags workload.Flags, files workload.Files) error {
	config := c.Spec.APIServer()
	named := config.ServingCerts.NamedCertificates
	if len(named) != len(c.Inputs.NamedCertificates) {
		return errors.New("the named certificates have not been read")
	}
	var values []string
	for i, certificate := range named {
		path := c.AddNamedCertificate(files, i)
		value := path + "," + path
		if len(certificate.Names) > 0 {
			value += ":" + strings.Join(certificate.Names, ",")
		}
		values = append(values, value)
	}
	if len(values) > 0 {
		flags["tls-sni-cert-key"] = workload.Repeated(values...)
	}
	if len(config.AdditionalCORSAllowedOrigins) == 0 {
		return nil
	}
	// The flag is read as CSV, and a regular expression may hold commas and quotes.
	var origins strings.Builder
	err := csv.NewWriter(&origins).WriteAll([][]string{config.AdditionalCORSAllowedOrigins})
	flags["cors-allowed-origins"] = strings.TrimSuffix(origins.String(), "\n")
	return err
}

// OAuthPort is where users log in, if the distribution has an OAuth server.
func OAuthPort() workload.PortID {
	return workload.PortID{Workload: v1beta1.OAuthServer, Port: "oauth"}
}
